# Rainbow on Acrobot, with so few steps that its parts matter.
env: {id: Acrobot-v1, count: 4, rescale: true}
buffer: {kind: prioritized, alpha: 0.5, beta_steps: 10_000, n_step: 3}
agent:
  network: {layer_norm: true}
  head: {kind: c51, atoms: 51, v_min: -100, v_max: 0}
  dueling: true
  noisy: true
  exploration: {kind: ez_greedy}  # Noise and single random actions often fail to find the goal in time.
  epsilon: {end: 0.05, steps: 10_000}
  lr: {start: 2e-3, end: 0}
  normalize_observations: false
  normalize_rewards: false
train: {steps: 32_000, every: 4, checkpoint_every: 10_000}
eval: {every: 2_000, episodes: 10}
