# Minimise a test function of four parameters, starting from four known trials.
env:
  kind: search
  objective: {builtin: hartmann4}
  trials: 100
  burn_in:
    - {params: {x1: 0.99998, x2: 0.29494, x3: 0.90312, x4: 1e-30}, score: -1.03778137}
    - {params: {x1: 0.80392, x2: 0.64776, x3: 0.44434, x4: 1.3e-22}, score: -0.263860558}
    - {params: {x1: 0.84603, x2: 0.43515, x3: 0.67922, x4: 3.7e-22}, score: -1.05177599}
    - {params: {x1: 0.47509, x2: 0.47235, x3: 0.32161, x4: 0.22729}, score: -1.98535178}
