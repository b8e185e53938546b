"""The table of the kinds of environment. A new kind is its folder in `envs/`, and a line here."""

KINDS = {
    "gym": "rlrun.envs.gym.section:GymEnv",
    "atari": "rlrun.envs.atari.section:AtariEnv",
    "connect4": "rlrun.envs.connect4.section:Connect4Env",
    "game": "rlrun.envs.pettingzoo.section:GameEnv",
    "team": "rlrun.envs.team.section:TeamEnv",
    "search": "rlrun.envs.search.section.env:SearchEnv",
    "logs": "rlrun.envs.logs.section:LogsEnv",
}
"""Each `env.kind` with its section of the config, which names its `Kind`. The first is the default."""

NETWORKS = ["rlrun.envs.connect4.lines_section:LinesNetwork"]
"""The `agent.network` sections that the kinds bring. Each is a `KindNetwork`."""
