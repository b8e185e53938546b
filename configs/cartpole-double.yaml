# Double DQN on CartPole, with one-step targets.
extends: cartpole-dqn
agent:
  double: true
  gamma: 0.995  # With these two as in cartpole-dqn, it fails far more often.
  grad_clip: 10
