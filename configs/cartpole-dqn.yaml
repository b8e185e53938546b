# Plain DQN on CartPole: one-step targets, and no double Q-learning.
extends: cartpole-base
buffer: {n_step: 1}
agent:
  double: false
  head: {loss: squared}
  gamma: 0.995  # The cart takes hundreds of steps to drift off the track.
  lr: {start: 5e-4, end: 0}
  target: {every: 50}
  normalize_observations: true
train: {every: 1}
