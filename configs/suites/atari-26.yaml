# The 26 games of Atari 100k, for 100,000 steps each. It needs the atari extra, and suits the atari presets.
#
# A score is the mean of 100 whole games at the end of training, without sticky actions. The references are
# the random and human scores that every Atari run has, so none is given here.

# `atari-fast` is tuned on these eight games alone.
Assault: &task
  env: &game {kind: atari, id: Assault, sticky_actions: 0, frame_skip: 4, noop_max: 30, max_frames: 108_000}
  train: {steps: 100_000, stop_at: null}
  eval: {every: null, episodes: 100, epsilon: 0.001}
BankHeist: {<<: *task, env: {<<: *game, id: BankHeist}}
Boxing: {<<: *task, env: {<<: *game, id: Boxing}}
Breakout: {<<: *task, env: {<<: *game, id: Breakout}}
Freeway: {<<: *task, env: {<<: *game, id: Freeway}}
Pong: {<<: *task, env: {<<: *game, id: Pong}}
Qbert: {<<: *task, env: {<<: *game, id: Qbert}}
RoadRunner: {<<: *task, env: {<<: *game, id: RoadRunner}}

# These are held out from all tuning.
Alien: {<<: *task, env: {<<: *game, id: Alien}}
Amidar: {<<: *task, env: {<<: *game, id: Amidar}}
Asterix: {<<: *task, env: {<<: *game, id: Asterix}}
BattleZone: {<<: *task, env: {<<: *game, id: BattleZone}}
ChopperCommand: {<<: *task, env: {<<: *game, id: ChopperCommand}}
CrazyClimber: {<<: *task, env: {<<: *game, id: CrazyClimber}}
DemonAttack: {<<: *task, env: {<<: *game, id: DemonAttack}}
Frostbite: {<<: *task, env: {<<: *game, id: Frostbite}}
Gopher: {<<: *task, env: {<<: *game, id: Gopher}}
Hero: {<<: *task, env: {<<: *game, id: Hero}}
Jamesbond: {<<: *task, env: {<<: *game, id: Jamesbond}}
Kangaroo: {<<: *task, env: {<<: *game, id: Kangaroo}}
Krull: {<<: *task, env: {<<: *game, id: Krull}}
KungFuMaster: {<<: *task, env: {<<: *game, id: KungFuMaster}}
MsPacman: {<<: *task, env: {<<: *game, id: MsPacman}}
PrivateEye: {<<: *task, env: {<<: *game, id: PrivateEye}}
Seaquest: {<<: *task, env: {<<: *game, id: Seaquest}}
UpNDown: {<<: *task, env: {<<: *game, id: UpNDown}}
