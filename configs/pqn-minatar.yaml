# PQN on MinAtar, with the settings of Gallici et al. 2025. Choose the game with env.id.
#
# The settings are those of pqn_minatar.yaml in the authors' purejaxql. Where it differs from that code:
# - The games are MinAtar's own, with sticky actions at 0.1 and no time limit. Theirs are gymnax's.
# - A time limit, if you set one, bootstraps. Theirs is terminal.
# - The first weights are uniform, as torch draws them.
env: {id: MinAtar/Breakout-v1, count: 128}
buffer: {kind: rollout, length: 32, lambda: 0.65, epochs: 2}
agent:
  network: {kind: conv, layers: [{channels: 16}], hidden: [128], conv_norm: true, layer_norm: true}
  head: {loss: squared}
  optimizer: {kind: radam}
  lr: {start: 5e-4, end: 0}
  epsilon: {end: 0.05, steps: 1_000_000}
  normalize_observations: false
  normalize_rewards: false
train:
  steps: 10_000_000
  warmup: 0
  batch_size: 128
  log_every: 50_000
  log_episodes: false
  checkpoint_every: 1_000_000
eval: {every: 500_000}
