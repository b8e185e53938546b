# Plain DQN on CartPole: one-step targets, and no double Q-learning.
extends: cartpole-base
buffer: {n_step: 1}
agent:
  double: false
  head: {loss: squared}
  grad_clip: null
  lr: {start: 5e-4, end: 0}
  target: {every: 50}
  normalize_observations: true
train: {every: 1}
