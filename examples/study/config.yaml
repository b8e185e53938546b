# A study on made-up data: train on days 0 to 299, choose on 300 to 599, and report 600 to 899.
#
#   rl sweep examples/study/config.yaml 'agent.network.hidden=[8],[128,128]' --seeds 5 --out runs/study
#   rl compare runs/study --plot validation.pdf
#   rl eval runs/study env.kwargs.start=600 env.kwargs.end=900 --episodes 1 --save test
#   rl compare runs/study --scores test --table test.tex --intervals test.pdf
env:
  id: market.py:Market
  kwargs: {start: 0, end: 300}
agent: {gamma: 0.5}
train: {steps: 12_000, warmup: 300}
eval:
  env: {kwargs: {start: 300, end: 600}}
  every: 600
  episodes: 1  # A period is the same each time.
