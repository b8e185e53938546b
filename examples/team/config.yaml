env: {kind: team, id: carry.py:Carry}
agent:
  mixer: {kind: qmix}   # or sum, none, or mixer.py:WeightedMean
train: {steps: 30_000}
