# rl train examples/own_environment/config.yaml
env:
  id: maze.py:Maze  # relative to this file
  kwargs:           # passed to the environment
    rows:
      - "S.#...."
      - ".##.##."
      - "....#.."
      - ".##.#.#"
      - ".#..#.G"
  max_steps: 200
agent: {gamma: 0.95}
train: {steps: 15_000}
eval: {episodes: 1}
