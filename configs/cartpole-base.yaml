# The settings that the variants on CartPole share: double DQN with five-step returns.
env: {id: CartPole-v1}
buffer: {n_step: 5}
agent:
  network: {layer_norm: true}
  head: {loss: huber}
  backup: {kind: greedy}  # These two keep each variant what its name says, also on a task
  dueling: false          # whose actions bring other defaults.
  lr: {start: 2e-3, end: 0}
  epsilon: {steps: 10_000}
  normalize_observations: false
  normalize_rewards: false
train: {steps: 40_000, every: 2, checkpoint_every: 10_000}
