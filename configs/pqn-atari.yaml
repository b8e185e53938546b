# PQN on Atari, with the settings of Gallici et al. 2025, for 200 million frames. Choose the game with env.id.
#
# But for the length, the settings are those of pqn_atari.yaml in the authors' purejaxql.
# Where it differs from that code:
# - The end of a game that is cut off bootstraps. Theirs is terminal.
# - The first weights are uniform, as torch draws them.
# - An evaluation is 10 whole games, apart from training.
env: {kind: atari, id: Pong, sticky_actions: 0, count: 128}
buffer: {kind: rollout, length: 32, lambda: 0.65, epochs: 2}
agent:
  network: {kind: nature, conv_norm: true, layer_norm: true}
  head: {loss: squared}
  optimizer: {kind: radam}
  lr: 2.5e-4
  adam_eps: 1e-8
  epsilon: {end: 0.001, steps: 5_000_000}
train: {steps: 50_000_000, warmup: 0, batch_size: 128, log_every: 50_000, checkpoint_every: 1_000_000}
eval: {every: 1_000_000}
