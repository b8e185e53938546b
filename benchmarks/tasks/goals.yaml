# Flipping 30 bits until they match a goal. Sweep it with buffer.hindsight=0 for the contrast.
bits-30:
  env: {id: "../../examples/goals/bit_flip.py:BitFlip", kwargs: {bits: 30}}
  buffer: {hindsight: 0.8}
  agent: {network: {hidden: [256]}, dueling: true}
  train: {steps: 60_000}
  eval: {every: null, episodes: 100}
