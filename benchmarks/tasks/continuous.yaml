# Public tasks with continuous actions. Each length was fixed beforehand to fit in five minutes of one core.

# Held out from the tuning of the defaults.
LunarLanderContinuous: {env: {id: LunarLanderContinuous-v3}, train: {steps: 500_000}, eval: {episodes: 20}}
HalfCheetah: {env: {id: HalfCheetah-v5}, train: {steps: 500_000}, eval: {episodes: 20}}

# The defaults were tuned on these, with seeds from 100 up.
Hopper: {env: {id: Hopper-v5}, train: {steps: 700_000}, eval: {episodes: 20}}
Pendulum: {env: {id: Pendulum-v1}, train: {steps: 200_000}, eval: {episodes: 20}}
InvertedPendulum: {env: {id: InvertedPendulum-v5}, train: {steps: 200_000}, eval: {episodes: 20}}
