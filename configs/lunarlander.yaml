# Land between two flags. It needs the box2d extra.
env: {id: LunarLander-v3}
buffer: {n_step: 3, capacity: 200_000}
agent:
  network: {hidden: [128, 128], layer_norm: true}
  head: {loss: huber}
  gamma: 0.995
  lr: {start: 1e-3, end: 0}
  epsilon: {end: 0.05, steps: 40_000}
  target: {every: 500}
  normalize_observations: false
  normalize_rewards: false
train: {steps: 250_000, every: 4, checkpoint_every: 10_000}
eval: {every: 25_000, episodes: 10}
