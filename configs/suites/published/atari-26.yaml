# Published mean returns on the suite `atari-26`. `keys` are an agent's protocol, as overrides of the suite's.
DER:
  source: van Hasselt et al. 2019, as copied in data/Atari100k-Results.csv of github.com/BahneTP/Data-Efficient-Atari-3.
  protocol: The paper's means after 100,000 steps, without sticky actions.
  keys: {}
  scores: {
    Alien: 739.9, Amidar: 188.6, Assault: 431.2, Asterix: 470.8, BankHeist: 51.0, BattleZone: 10124.6,
    Boxing: 0.2, Breakout: 1.9, ChopperCommand: 861.8, CrazyClimber: 16185.3, DemonAttack: 508.0,
    Freeway: 27.9, Frostbite: 866.8, Gopher: 349.5, Hero: 6857.0, Jamesbond: 301.6, Kangaroo: 779.3,
    Krull: 2851.5, KungFuMaster: 14346.1, MsPacman: 1204.1, Pong: -19.3, PrivateEye: 97.8, Qbert: 1152.9,
    RoadRunner: 9600.0, Seaquest: 354.1, UpNDown: 2877.4
  }
DrQ(eps):
  source: Agarwal et al. 2021, as stored in results/data of github.com/eloialonso/iris.
  protocol: Means of 100 runs after 100,000 steps, without sticky actions.
  keys: {}
  scores: {
    Alien: 865.2, Amidar: 137.8, Assault: 579.6, Asterix: 763.6, BankHeist: 232.9, BattleZone: 10165.3,
    Boxing: 9.0, Breakout: 19.8, ChopperCommand: 844.6, CrazyClimber: 21539.0, DemonAttack: 1321.5,
    Freeway: 20.3, Frostbite: 1014.2, Gopher: 621.6, Hero: 4167.9, Jamesbond: 349.1, Kangaroo: 1088.4,
    Krull: 4402.1, KungFuMaster: 11467.4, MsPacman: 1218.1, Pong: -9.1, PrivateEye: 3.5, Qbert: 1810.7,
    RoadRunner: 11211.4, Seaquest: 352.3, UpNDown: 4324.5
  }
SPR:
  source: Agarwal et al. 2021, as stored in results/data of github.com/eloialonso/iris.
  protocol: Means of 100 runs after 100,000 steps, without sticky actions.
  keys: {}
  scores: {
    Alien: 841.9, Amidar: 179.7, Assault: 565.6, Asterix: 962.5, BankHeist: 345.4, BattleZone: 14834.1,
    Boxing: 35.7, Breakout: 19.6, ChopperCommand: 946.3, CrazyClimber: 36700.5, DemonAttack: 517.6,
    Freeway: 19.3, Frostbite: 1170.7, Gopher: 660.6, Hero: 5858.6, Jamesbond: 366.5, Kangaroo: 3617.4,
    Krull: 3681.6, KungFuMaster: 14783.2, MsPacman: 1318.4, Pong: -5.4, PrivateEye: 86.0, Qbert: 866.3,
    RoadRunner: 12213.1, Seaquest: 558.1, UpNDown: 10859.2
  }
SR-SPR:
  source: D'Oro et al. 2023, as copied in data/Atari100k-Results.csv of github.com/BahneTP/Data-Efficient-Atari-3.
  protocol: The paper's means after 100,000 steps with 16 updates a step, without sticky actions.
  keys: {}
  scores: {
    Alien: 1107.8, Amidar: 203.4, Assault: 1088.9, Asterix: 903.1, BankHeist: 531.7, BattleZone: 17671.0,
    Boxing: 45.8, Breakout: 25.5, ChopperCommand: 2362.1, CrazyClimber: 45544.1, DemonAttack: 2814.4,
    Freeway: 25.4, Frostbite: 2584.8, Gopher: 712.4, Hero: 8524.0, Jamesbond: 389.1, Kangaroo: 3631.7,
    Krull: 5914.4, KungFuMaster: 18649.4, MsPacman: 1574.1, Pong: 2.9, PrivateEye: 97.9, Qbert: 4044.1,
    RoadRunner: 13463.4, Seaquest: 819.0, UpNDown: 112450.3
  }
BBF:
  source: Schwarzer et al. 2023, as copied in data/Atari100k-Results.csv of github.com/BahneTP/Data-Efficient-Atari-3.
  protocol: The paper's means after 100,000 steps with 8 updates a step, without sticky actions.
  keys: {}
  scores: {
    Alien: 1173.2, Amidar: 244.6, Assault: 2098.5, Asterix: 3946.1, BankHeist: 732.9, BattleZone: 24459.8,
    Boxing: 85.8, Breakout: 370.6, ChopperCommand: 7549.3, CrazyClimber: 58431.8, DemonAttack: 13341.4,
    Freeway: 25.5, Frostbite: 2384.8, Gopher: 1331.2, Hero: 7818.6, Jamesbond: 1129.6, Kangaroo: 6614.7,
    Krull: 8223.4, KungFuMaster: 18991.7, MsPacman: 2008.3, Pong: 16.7, PrivateEye: 40.5, Qbert: 4447.1,
    RoadRunner: 33426.8, Seaquest: 1232.5, UpNDown: 12101.7
  }
