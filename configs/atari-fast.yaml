# Learn an Atari game from 100,000 steps, in about twelve minutes of one core. Choose the game with env.id.
# It needs the atari extra, and follows no paper. It is DrQ(epsilon) on smaller frames and a network of an
# eighth of the work, with layer norm, priorities, ez-greedy, HL-Gauss, and BBF's horizon and weight decay.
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
      - {channels: 64, kernel: 3, stride: 2}
    hidden: [256]
    standardize: true
    frame_differences: true  # without them it may never notice Breakout's ball, and its units then die
    layer_norm: true
  head: {kind: hl_gauss, v_min: -10, v_max: 10, clip_returns: true}  # a wider support would blur the values
  exploration: {kind: ez_greedy}  # some rewards come only after a long walk in one direction
  optimizer: {kind: adamw, weight_decay: 0.1}
  gamma: {start: 0.97, end: 0.99, steps: 50_000, shape: exponential}
  double: false  # the pass that this saves pays for the wider layers
  dueling: true
  random_shift: 2
  lr: {start: 7e-4, end: 5e-5}
  epsilon: {end: 0.003, steps: 8_000}
  target: {tau: 0.005}
train: {steps: 100_000, warmup: 2_000, batch_size: 32, every: 1, threads: 1, checkpoint_every: 25_000}
eval: {every: null}
