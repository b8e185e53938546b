# Teams, held out from the tuning of the defaults. They need the packages lbforaging and mpe2.

# Each of the two agents earns half of the food, so the share of the food is twice the return.
# The run stops at a share of 0.96, as published for QMIX.
foraging:
  env: {kind: team, id: Foraging-8x8-2p-2f-coop-v3}
  train: {steps: 2_000_000, stop_at: 0.48}
  eval: {episodes: 100}
spread:
  env: {kind: team, id: mpe/simple_spread_v4}
  train: {steps: 100_000}
spread-joint:
  env: {id: "joint_spread.py:JointSpread"}
  agent: {actions: joint}
  train: {steps: 100_000}
