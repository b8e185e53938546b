"""A config that lies in a run's folder."""

from rlrun.training import train

TASK = "import gymnasium\n\ndef make():\n    return gymnasium.make('CartPole-v1')\n"
SHORT = ["train.steps=40", "train.warmup=32", "eval.episodes=1"]


def test_one_that_names_the_original_code_does_not_bring_the_runs_copy_along(tmp_path):
    (task := tmp_path / "task.py").write_text(TASK)
    run = train("cartpole", [f"env.id={task}:make", *SHORT], tmp_path / "first").run_dir
    (run / "other.yaml").write_text(f"env: {{id: '{task}:make'}}")
    second = train(run / "other.yaml", SHORT, tmp_path / "second").run_dir
    assert [folder.name for folder in second.glob("code*")] == ["code"]
