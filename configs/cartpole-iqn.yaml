# CartPole with an implicit quantile network.
extends: cartpole-base
agent:
  head: {kind: iqn, embedding: 16}
  lr: {start: 1e-3, end: 0}
  normalize_observations: true
train: {every: 4}
