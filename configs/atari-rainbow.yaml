# Rainbow with the settings of Hessel et al. 2018, for 200 million frames. Choose the game with env.id.
#
# Where it differs from the paper, or from DeepMind's code for it in DQN Zoo:
# - The noise starts at the paper's 0.5. DQN Zoo and most other code have agent.noise_scale=0.1.
# - The gradient's norm is clipped at 10, as in DQN Zoo. The paper names no clipping.
# - Each priority gains 1e-6. DQN Zoo draws one sample in 1,000 uniformly instead.
# - Evaluation turns the noise off, and has an epsilon of 0.001. DQN Zoo keeps the noise, with no epsilon.
# - An evaluation is 10 games. The paper's is 500,000 frames, and it also reports human starts.
# - Frames are shrunk by averaging over areas, and not bilinearly.
env: {kind: atari, id: Pong, sticky_actions: 0}
buffer:
  kind: prioritized
  capacity: 1_000_000
  n_step: 3
  alpha: 0.5
  eps: 1e-6
  error_max: null
  beta_steps: 50_000_000
  beta_unit: steps
agent:
  head: {kind: c51, atoms: 51, v_min: -10, v_max: 10, clip_returns: true}
  double: true
  dueling: true
  noisy: true
  lr: 6.25e-5
  adam_eps: 1.5e-4
  target: {every: 8_000}
train: {steps: 50_000_000, warmup: 20_000, batch_size: 32, every: 4, checkpoint_every: 1_000_000}
eval: {every: 250_000, epsilon: 0.001}
