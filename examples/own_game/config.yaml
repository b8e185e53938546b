# Self-play on your own game. With gamma 1, a value is the lead in boxes that best play will still gain.
env: {kind: game, id: boxes.py:Boxes}
agent: {gamma: 1}
train: {steps: 200_000}
