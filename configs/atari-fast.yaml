# Learn any Atari game from 100,000 steps, in about ten minutes of one core. Choose the game with env.id.
# It needs the atari extra, and follows no paper. It is DrQ(epsilon) on smaller frames and a network of a
# tenth of the work, with layer norm, priorities, ez-greedy, and a horizon that shrinks as in BBF.
env: {kind: atari, id: Pong, sticky_actions: 0, size: 64, count: 4}
buffer:
  kind: prioritized
  capacity: 110_000
  n_step: {start: 10, end: 4, steps: 50_000, shape: exponential}
  alpha: 0.5
  beta: 0.5
  beta_steps: null
agent:
  network:
    kind: conv
    layers:
      - {channels: 16, kernel: 4, stride: 4}
      - {channels: 32, kernel: 4, stride: 2}
      - {channels: 32, kernel: 3, stride: 2}
    hidden: [128]
    standardize: true
    layer_norm: true
  exploration: {kind: ez_greedy}  # some rewards come only after a long walk in one direction
  gamma: 0.97
  dueling: true
  random_shift: 2
  lr: {start: 7e-4, end: 5e-5}
  epsilon: {end: 0.01, steps: 10_000}
  target: {every: 200}
train: {steps: 100_000, warmup: 2_000, batch_size: 32, every: 1, threads: 1, checkpoint_every: 25_000}
eval: {every: null}
