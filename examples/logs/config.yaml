# Run make_table.py first.
env:
  kind: logs
  path: decisions.csv
  observation: [vibration, water]
  action: care
  reward: profit
  episode: pump
  time: week
  terminal: failed
  propensity: p
agent: {gamma: 0.95}
