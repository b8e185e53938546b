# Rock an underpowered car up a hill.
env: {id: MountainCar-v0, rescale: true}
buffer: {n_step: 3}
agent:
  network: {layer_norm: true}
  head: {loss: huber}
  lr: {start: 2e-3, end: 0}
  epsilon: {end: 0.02, steps: 20_000}
  normalize_observations: false
  normalize_rewards: false
train: {steps: 150_000, every: 2, checkpoint_every: 10_000}
eval: {every: 10_000, episodes: 20}
