"""Where each released name lives now: by its released module, then by its new one.

`Old>New` is a name that has also been renamed. New code imports from the new places.
"""

MOVED: dict[str, dict[str, str]] = {
    "agents.adam": {"agents.learners.optimizers": "Adam"},
    "agents.compiled_kernels": {
        "agents.learners.compiled.released": "forward update",
        "agents.learners.compiled.adam": "blend",
    },
    "agents.compiled_learner": {"agents.learners.compiled.released": "CompiledNetwork CompiledLearner"},
    "agents.convolutions": {"agents.networks.convolutions": "ConvEncoder ImpalaEncoder"},
    "agents.encoders": {
        "agents.networks.encoders": "Encoder CustomEncoder",
        "agents.tensors": "seeded_torch",
    },
    "agents.exploration": {"agents.exploration.base": "greedy random_action"},
    "agents.images": {
        "agents.networks.images": (
            "Image image_of looks_like_image plain_layers Convolution input_image convolutions"
        )
    },
    "agents.layers": {"agents.tensors": "tensor", "agents.networks.layers": "Dense"},
    "agents.layout": {
        "agents.networks.layout": ("Layer Layout action_outputs dense_layout fan_in_uniform initial_weights")
    },
    "agents.lines": {"agents.networks.ntuple": "LinesEncoder all_lines plain_features"},
    "agents.minimax": {"agents.learners.minimax": "WorstReply MinimaxLearner"},
    "agents.networks": {"agents.networks.q_network": "QNetwork"},
    "agents.torch_learner": {"agents.learners.torch_learner": "TorchLearner"},
    "buffers.elite": {"buffers.samplers.elite": "Elite"},
    "buffers.prioritized": {"buffers.samplers.prioritized": "Prioritized"},
    "buffers.sampler": {"buffers.samplers.base": "Clock Sampler"},
    "buffers.sum_tree": {"buffers.samplers.sum_tree": "SumTree"},
    "buffers.tournament": {"buffers.samplers.max_tree": "Tournament>MaxTree"},
    "buffers.uniform": {"buffers.samplers.uniform": "Uniform"},
    "cli.main": {"cli.options": "Checkpoint", "cli.commands.play": "Side"},
    "cli.output": {"cli.terminal.output": "Output notify reserving_stdout shell_line command"},
    "cli.play": {"cli.connect4.play": "Table>TerminalGame"},
    "cli.progress": {"cli.terminal.progress": "progress_display"},
    "cli.signals": {"cli.terminal.signals": "stop_on_signal"},
    "core.env_defaults": {"core.config.schema": "env_defaults"},
    "core.errors": {"core.wording": "nearest did_you_mean clipped size_text"},
    "core.explain": {"core.config.explain": "explain"},
    "core.fields": {
        "core.config.fields": (
            "is_user_code split_code lower shown Section kind_of sections_in section_for UnknownKind by_kind"
        )
    },
    "core.keys": {"core.config.keys": "Key all_keys"},
    "core.loader": {
        "core.config.loader": (
            "Layer Sources load_sources load_config stored_sources config_text flatten map_code "
            "override_layers"
        )
    },
    "core.merge": {"core.config.merge": "merge"},
    "core.opponents": {
        "core.config.kinds.opponents": ("is_path checked checked_for_evaluation search_depth>lookahead_depth")
    },
    "core.presets": {"core.config.presets": "preset_paths presets preset_text"},
    "core.protocols": {"training.released": "Agent"},
    "core.rules": {
        "core.config.fields": "replace",
        "core.config.rules": "complete folded_steps",
        "core.types": "smallest_capacity",
    },
    "core.schedule": {"core.config.schedule": "Schedule value_at peak periods_crossed"},
    "core.schema": {
        "core.config.kinds.gym": "Wrapper GymEnv",
        "core.config.kinds.atari": "AtariEnv",
        "core.config.kinds.connect4": "Connect4Env",
        "core.config.buffer": "UniformBuffer PrioritizedBuffer EliteBuffer CustomBuffer",
        "core.config.network": (
            "MlpNetwork ConvLayer ImageNetwork ConvNetwork NatureNetwork DataEfficientNetwork ImpalaNetwork "
            "LinesNetwork CustomNetwork"
        ),
        "core.config.parts": ("ScalarHead C51Head QuantileHead IqnHead GreedyBackup SoftBackup"),
        "core.config.agent": "Target DqnAgent MinimaxAgent",
        "core.config.train": "Train Eval",
        "core.config.schema": "Config",
    },
    "core.yaml_text": {"core.config.yaml_text": "Switch scalar read parse is_key dump"},
    "envs.connect4.games": {"envs.connect4.envs": "probe", "training.released": "Connect4Envs"},
    "envs.connect4.views": {"envs.connect4.observations": "observe boards_of legal_pairs players_by_cell"},
    "envs.gym_envs": {
        "envs.interface": "Interface",
        "envs.gym.envs": "GymEnvs",
        "envs.gym.probe": "probe",
    },
    "envs.gym_make": {"envs.gym.make": "make_env blaming"},
    "training.build": {
        "envs.probe": "probe_env",
        "training.released": (
            "build_envs mask_reader build_torch_network build_q_function build_learner build_augmentation "
            "build_agent build_opponent"
        ),
        "training.factory.buffers": "build_sampler build_replay",
        "agents.learners.compiled.support": "why_not_compiled",
    },
    "training.connect4": {
        "training.kinds.connect4.player": "Accuracy Player",
        "training.policies.load": "load_player",
        "training.released": "load_opponent",
    },
    "training.evaluation": {"training.evaluation": "Played>EvalEpisode"},
    "training.events": {"training.files.tensorboard": "header scalars"},
    "training.hardware": {
        "training.factory.cost": "Cost",
        "training.released": "network_cost memory_needed resolve",
        "training.factory.hardware": "has_bfloat16 LARGE",
        "training.factory.threads": "limit_threads",
    },
    "training.loop": {
        "training.loop_state": "Tally>LoopState",
        "training.protocols": "Recorder",
        "training.released": "Loop",
    },
    "training.metrics": {"training.files.metrics": "MetricsLog"},
    "training.plan": {"training.checking": "Check check", "training.run_dir.init_from": "first_weights"},
    "training.policy": {
        "training.run_dir.policy_file": (
            "StoredPolicy policy_path write_policy read_policy check_episodes CHECKPOINTS MAX_EPISODES"
        ),
        "training.policies.policy": "Policy",
        "training.policies.load": "load_policy evaluate",
    },
    "training.recorder": {"training.run_dir.recorder": "FolderRecorder"},
    "training.rivals": {
        "training.released": "rivals located",
        "training.run_dir.opponents": "with_copies>copy_opponents",
    },
    "training.run_folder": {"training.run_dir.folder": "platform_record RunFolder"},
    "training.setup": {"training.run_dir.spec": "Setup>RunSpec"},
    "training.storage": {
        "training.files.storage": (
            "WriteError writing replacing write_bytes write_json read_json write_tensors read_tensors"
        )
    },
    "training.video": {"training.files.video": "video_writer"},
    "training.warm_up": {"training.released": "warm_up"},
}
