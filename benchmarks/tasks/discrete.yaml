# Public tasks with discrete actions. The two games of chance are scored on more episodes.

# Held out from the tuning of the defaults.
CliffWalking:
  env: {id: CliffWalking-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
Blackjack:
  env: {id: Blackjack-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 1_000, max_steps: 2_500}
SpaceInvaders:
  env: {id: MinAtar/SpaceInvaders-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
DoorKey:
  env: {id: MiniGrid-DoorKey-5x5-v0}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}

# The defaults were tuned on these, with seeds from 100 up.
CartPole:
  env: {id: CartPole-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
Acrobot:
  env: {id: Acrobot-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
MountainCar:
  env: {id: MountainCar-v0}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
FrozenLake:
  env: {id: FrozenLake-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 1_000, max_steps: 2_500}
Taxi:
  env: {id: Taxi-v4}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
LunarLander:
  env: {id: LunarLander-v3}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
Breakout:
  env: {id: MinAtar/Breakout-v1}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
Empty:
  env: {id: MiniGrid-Empty-5x5-v0}
  train: {steps: 100_000}
  eval: {every: null, episodes: 50, max_steps: 2_500}
