# Swing a two-link arm up to a line.
env: {id: Acrobot-v1, rescale: true}
buffer: {n_step: 3}
agent:
  network: {layer_norm: true}
  head: {loss: huber}
  dueling: true
  gamma: 0.98
  lr: {start: 2e-3, end: 0}
  epsilon: {end: 0.1, steps: 20_000}
  normalize_observations: false
  normalize_rewards: false
train: {steps: 150_000, every: 2, checkpoint_every: 10_000}
eval: {every: 15_000, episodes: 40}
