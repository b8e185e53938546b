# Win at Pong in a minute or two, on two cores: small frames and a small network. It needs the atari extra.
# It follows no paper. Its frames, network and stopping rule make its score unlike published ones.
env:
  kind: atari
  id: Pong
  sticky_actions: 0
  crop: [34, 16, 0, 0]  # the court, without the score
  size: 40
  count: 8
  workers: 1  # with train.overlap, the emulators run on the second core
buffer: {kind: prioritized, capacity: 100_000, n_step: 5}
agent:
  network:
    kind: conv
    layers: [{channels: 16, kernel: 4, stride: 4}, {channels: 32, kernel: 4, stride: 2}]
    hidden: [128]
    standardize: true
    layer_norm: true
  gamma: 0.98
  double: false
  dueling: true
  lr: {start: 1e-3, end: 5e-5, steps: 200_000}
  epsilon: {end: 0.005, steps: 30_000}
  target: {every: 400}
train:
  steps: 325_000
  stop_at: 19.5  # a greedy policy can repeat one mistake all game, so training goes on until one does not
  warmup: 5_000
  batch_size: 32
  every: 4
  overlap: true
  checkpoint_every: 50_000
  threads: 1
eval: {every: 25_000, episodes: 12, count: 12}
