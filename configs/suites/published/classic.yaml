# Published mean returns on the suite `classic`. `keys` are an agent's protocol, as overrides of the suite's.
Zoo DQN:
  source: &source benchmark.md of RL Baselines3 Zoo (github.com/DLR-RM/rl-baselines3-zoo).
  protocol: &protocol One run, tuned for each task, whose final policy played greedily for 150,000 steps.
  keys: &keys
    train.steps: {CartPole: 50_000, Acrobot: 100_000, MountainCar: 120_000}
  scores: {CartPole: 500, Acrobot: -76.639, MountainCar: -100.849}
Zoo QR-DQN:
  source: *source
  protocol: *protocol
  keys: *keys
  scores: {CartPole: 500, Acrobot: -69.135, MountainCar: -106.042}
Zoo PPO:
  source: *source
  protocol: *protocol
  keys:
    train.steps: {CartPole: 100_000, Acrobot: 1_000_000, MountainCar: 1_000_000}
  scores: {CartPole: 500, Acrobot: -73.506, MountainCar: -110.423}
