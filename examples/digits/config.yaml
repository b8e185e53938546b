# rl train examples/digits/config.yaml
env:
  kind: search
  objective: {python: objective.py:accuracy_by_fold}  # relative to this file
  direction: maximize
  trials: 30
  prune: true
  space:
    C: {low: 1e-2, high: 1e3, log: true}
    gamma: {low: 1e-5, high: 1e-1, log: true}
    kernel: {choices: [rbf, poly, sigmoid]}
    degree: {low: 2, high: 5, type: int, when: {kernel: poly}}
