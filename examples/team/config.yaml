env: {kind: team, id: carry.py:Carry}
agent:
  mixer: {kind: qmix}   # the default; or sum, none, or mixer.py:WeightedMean
train: {steps: 20_000}
