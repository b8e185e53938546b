# Three of POPGym's easy tasks, which need memory. Sweep them with agent.memory=null for the contrast.
RepeatPrevious: &task
  env: {id: popgym-RepeatPreviousEasy-v0}
  buffer: {n_step: 2}
  agent: {memory: {kind: gru}, dueling: true}
  train: {steps: 80_000}
  eval: {every: null, episodes: 100}
RepeatFirst: {<<: *task, env: {id: popgym-RepeatFirstEasy-v0}}
PositionOnlyCartPole: {<<: *task, env: {id: popgym-PositionOnlyCartPoleEasy-v0}}
