# Learn any MinAtar game in a few minutes of one core. It needs the minatar extra. Choose the game with env.id.
# It follows no paper. The network is the original's, with layer norm and its 128 units split in two streams.
env: {id: MinAtar/Breakout-v1, count: 16}
buffer: {capacity: 200_000, n_step: 3}  # 1 is better on Breakout, but a quarter worse on Asterix
agent:
  network: {kind: conv, layers: [{channels: 16}], hidden: [64], layer_norm: true}
  backup: {kind: soft}
  exploration: {kind: ez_greedy}
  double: false
  dueling: true
  lr: {start: 1e-3, end: 2e-5}
  epsilon: {end: 0.01, steps: 200_000}
  target: {every: 2_000}
train:
  steps: 2_000_000
  warmup: 5_000
  batch_size: 32
  every: 8
  threads: 1
  log_every: 20_000
  log_episodes: false
  checkpoint_every: 500_000
eval: {every: 200_000}
