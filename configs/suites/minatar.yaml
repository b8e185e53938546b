# The five MinAtar games, for 2,000,000 steps each. It needs the minatar extra, and suits the preset minatar.
#
# Each game has its own actions alone, and sticky actions at 0.1. A reference is random play, over 200
# episodes, and then the original DQN, whose source is in published/minatar.yaml.
Asterix:
  env: {kind: gym, id: MinAtar/Asterix-v1}
  train: &train {steps: 2_000_000, stop_at: null}
  eval: &eval {every: 200_000, episodes: 30}
  reference: [0.45, 17]
Breakout:
  env: {kind: gym, id: MinAtar/Breakout-v1}
  train: *train
  eval: *eval
  reference: [0.43, 10]
Freeway:
  env: {kind: gym, id: MinAtar/Freeway-v1}
  train: *train
  eval: *eval
  reference: [0.33, 50]
Seaquest:
  env: {kind: gym, id: MinAtar/Seaquest-v1}
  train: *train
  eval: *eval
  reference: [0.1, 20]
SpaceInvaders:
  env: {kind: gym, id: MinAtar/SpaceInvaders-v1}
  train: *train
  eval: *eval
  reference: [3.85, 44]
