# DrQ(epsilon) for 100,000 steps (Kostrikov et al. 2021; Agarwal et al. 2021). Choose the game with env.id.
#
# The settings are those of Dopamine's DrQ_eps.gin. Where it differs from that:
# - Brightened pixels are rounded to bytes again, so they stop at 255.
# - Epsilon falls from the first step, and not from the end of the warm-up.
# - The gradient's norm is clipped at 10.
# - The buffer has 110,000 rows, which hold a whole run.
# - The one evaluation is 10 games. Use `rl eval` for the usual 100.
# - Frames are shrunk by averaging over areas, and not bilinearly.
env: {kind: atari, id: Pong, sticky_actions: 0}
buffer: {capacity: 110_000, n_step: 10}
agent:
  dueling: true
  random_shift: 4
  random_brightness: 0.05
  epsilon: {end: 0.01, steps: 5_000}
  target: {every: 1}
train: {steps: 100_000, warmup: 1_600, every: 1, checkpoint_every: 20_000}
eval: {every: null}
