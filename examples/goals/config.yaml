env: {id: bit_flip.py:BitFlip, kwargs: {bits: 15}}
buffer: {hindsight: 0.8}
train: {steps: 50_000}
