# Three control tasks, in about 20 seconds of one core for each variant and seed.
#
# The runs are short, so that a weaker variant has not yet caught up. A reference is random play, over 200
# episodes, and then the return at which Gymnasium calls the task solved.
CartPole:
  env: {kind: gym, id: CartPole-v1}
  train: {steps: 25_000, stop_at: null}
  eval: {every: 2_500, episodes: 20}
  reference: [24, 475]
Acrobot:
  env: {kind: gym, id: Acrobot-v1}
  train: {steps: 50_000, stop_at: null}
  eval: {every: 5_000, episodes: 20}
  reference: [-499, -100]
MountainCar:
  env: {kind: gym, id: MountainCar-v0}
  train: {steps: 75_000, stop_at: null}
  eval: {every: 7_500, episodes: 20}
  reference: [-200, -110]
