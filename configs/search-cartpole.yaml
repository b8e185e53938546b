# Tune the cartpole preset to learn within 6,000 steps.
env:
  kind: search
  objective:
    config:
      extends: cartpole
      train: {steps: 6_000, warmup: 500}
    seeds: 2
  direction: maximize
  trials: 30
  space:
    agent.lr.start: {low: 1e-4, high: 3e-2, log: true}
    agent.epsilon.steps: {low: 500, high: 6_000, type: int}
    agent.target.every: {low: 5, high: 1_000, log: true, type: int}
    buffer.n_step: {low: 1, high: 10, type: int}
    agent.dueling: {choices: [false, true]}
