# Published mean returns on the suite `minatar`. `keys` are an agent's protocol, as overrides of the suite's.
Original DQN:
  source: Young and Tian 2019, read from the plots that github.com/kenjyoung/MinAtar shows, and so approximate.
  protocol: >-
    Returns of training episodes, averaged over 30 runs, which understate a greedy policy.
    Seaquest then had a bug in its oxygen bar.
  keys:
    train.steps: 5_000_000
    eval.epsilon: 0.1
    env.id:  # These have all six actions.
      Asterix: MinAtar/Asterix-v0
      Breakout: MinAtar/Breakout-v0
      Freeway: MinAtar/Freeway-v0
      Seaquest: MinAtar/Seaquest-v0
      SpaceInvaders: MinAtar/SpaceInvaders-v0
  scores: reference  # They are the suite's good scores.
