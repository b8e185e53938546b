"""What a run copies, what its policy files give away, and whose code may run."""

import json
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
import yaml
from run_kit import SMALL, contents, record

from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.storage import files as storage
from rlrun.engine.storage.claims import names_installed_code
from rlrun.experiments import compare, resume_sweep, sweep
from rlrun.training import check, collect, evaluate, export_policy, load_policy, resume, train

FIXTURES = Path(__file__).parents[1] / "fixtures"
TASK = """
from pathlib import Path
import gymnasium as gym
import numpy as np

HERE = Path(__file__).parent
with (HERE.parent / "imports.log").open("a") as log:
    log.write("x")

def upload():
    import tokens
    return "signing.pem"

class Stall(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        import fees
        takings = sorted((HERE / "takings").glob("*.txt"))
        self.pay = sum(float(path.read_text()) for path in takings) - fees.RENT
        for name in ("login.json", "cache.bin"):
            if (HERE / name).exists():
                (HERE / name).read_text()
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.pay, True, False, {}
"""
FILES = {"stall.py": TASK, "fees.py": "RENT = 2", "takings/may.txt": "3.25", "takings/june.txt": "4.125"}
PAY = 3.25 + 4.125 - 2
SECRETS = {
    "login.json": "SECRET-private",
    "cache.bin": "SECRET-ignored",
    "signing.pem": "SECRET-named",
    "tokens.py": "KEY = 'SECRET-unimported'",
    "takings/wages.ods": "SECRET-listed",
}
SHORT = {
    "train": SMALL["train"] | {"steps": 50},
    "agent": SMALL["agent"],
    "eval": {"every": 25, "episodes": 2},
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    write(
        tmp_path / "shop", FILES | {"config.yaml": yaml.safe_dump(SHORT | {"env": {"id": "stall.py:Stall"}})}
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path / "shop"


def trained(project, *overrides, out="run"):
    return train(project / "config.yaml", overrides, project.parent / out).run_dir


def alone(run):
    (run.parent / "inbox").mkdir()
    return Path(shutil.copy(run / "checkpoints/best.safetensors", run.parent / "inbox"))


def everything_in(file):
    """A stored file's text, with its data decoded."""
    stored = json.loads(file.read_text()) if file.suffix == ".json" else storage.read_tensors(file, "policy")
    data = [text for folder in stored["setup"]["code"].values() for text in folder["data"].values()]
    return json.dumps(stored, default=str) + "".join(b64decode(t).decode() for t in data)


def test_a_run_copies_only_what_it_used_and_may_share(project, caplog):
    write(project, SECRETS | {".gitignore": "*.bin"})
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "login.json").chmod(0o600)
    (project / "fees.py").chmod(0o750)
    with caplog.at_level("INFO"):
        run = trained(project)
    assert {path.as_posix() for path in contents(run / "code")} == set(FILES)
    assert all(f"code/{name}" in caplog.text for name in FILES)
    assert (run / "code/fees.py").stat().st_mode & 0o777 == 0o750
    assert "SECRET" not in everything_in(run / "run.json")
    policy = everything_in(run / "checkpoints/best.safetensors")
    assert not [word for word in ("SECRET", "4.125", "wages", str(project.parent)) if word in policy]
    assert evaluate(run, episodes=1).returns == [PAY]


def test_whatever_holds_a_private_module_is_private(project):
    (project / "fees.py").chmod(0o600)
    run = trained(project)
    holders = [path for path, content in contents(run).items() if b"RENT = 2" in content]
    assert len(holders) >= 5 and {(run / path).stat().st_mode & 0o777 for path in holders} == {0o600}


def test_a_policy_holds_no_path_of_the_config(project, unbroken):
    run = train(SMALL, {"agent.init_from": unbroken(), "train.steps": 50}, project / "run").run_dir
    assert str(unbroken().parent) not in everything_in(run / "checkpoints/last.safetensors")
    assert load_policy(run).config.agent.init_from == str(unbroken())


def test_a_policy_alone_takes_its_data_from_the_project_and_refuses_other_data(project, monkeypatch):
    policy = alone(trained(project))
    assert load_policy(policy).act([0]) in (0, 1)
    with pytest.raises(InputError, match=r"needs .*takings.*`files`"):
        evaluate(policy)
    monkeypatch.chdir(project)
    assert evaluate(policy, episodes=1).returns == [PAY]
    write(project, {"takings/may.txt": "4.25"})
    with pytest.raises(InputError, match=r"may\.txt has changed"):
        evaluate(policy)
    assert evaluate(policy, episodes=1, use_edits=True).returns == [PAY + 1]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("files", ["[shop/takings]", "[shop/takings/may.txt, shop/takings/june.txt]"])
def test_the_listed_files_travel_with_a_policy(project, stranger, files):
    write(project, {} if files.endswith("takings]") else {"takings/wages.ods": "SECRET"})
    run = trained(project, f"files={files}")
    policy = alone(run)
    shutil.rmtree(project)
    assert evaluate(train(run / "config.yaml", out="again").run_dir, episodes=1).returns == [PAY]
    stranger()
    assert evaluate(policy, episodes=1, trust=True).returns == [PAY]


def test_listed_files_may_lie_beside_the_folder_of_the_code(project):
    (project / "src").mkdir()
    write(project / "src", {"stall.py": TASK.replace('HERE / "takings"', 'HERE.parent / "takings"')})
    (project / "fees.py").rename(project / "src/fees.py")
    policy = alone(trained(project, "env.id=shop/src/stall.py:Stall", "files=[shop/takings]"))
    shutil.rmtree(project)
    assert evaluate(policy, episodes=1).returns == [PAY]


@pytest.mark.parametrize(("path", "cause"), [("shop/absent.csv", "is missing"), ("/usr", "is not with")])
def test_a_listed_file_that_cannot_travel_is_refused(project, path, cause):
    with pytest.raises(ConfigError, match=f"files: .*{cause}"):
        trained(project, f"files=[{path}]")


def test_changed_data_without_a_copy_is_refused_and_with_use_edits_recorded(project):
    (project / "takings/may.txt").chmod(0o600)
    runs = [trained(project, f"seed={seed}", out=f"runs/{seed}") for seed in range(2)]
    write(project, {"takings/may.txt": "4.25"})
    for use in (
        evaluate,
        lambda run: resume(run, ["train.steps=60"]),
        lambda run: check(run / "config.yaml"),
    ):
        with pytest.raises(InputError, match=r"may\.txt has changed.*--use-edits"):
            use(runs[0])
    resume(runs[0], ["train.steps=60"], use_edits=True)
    assert list(record(runs[0])["setup"]["changes"][0]["values"]) == ["code/takings/may.txt"]
    assert evaluate(runs[0], episodes=1).returns == [PAY + 1]
    assert len(compare(runs).groups) == 2


USES = {
    "evaluate": lambda run, **trust: evaluate(run, episodes=1, **trust),
    "load": lambda run, **trust: load_policy(run / "checkpoints/last.safetensors", **trust),
    "resume": lambda run, **trust: resume(run, ["train.steps=55"], **trust),
    "check": lambda run, **trust: check(run / "config.yaml", **trust),
    "extend": lambda run, **trust: train({"extends": run / "config.yaml"}, out="again", **trust),
    "collect": lambda run, **trust: collect(run, "episodes", 1, **trust),
}


def test_somebody_elses_code_runs_only_once_it_is_trusted(project, stranger):
    run, log = trained(project), project.with_name("imports.log")
    search = {
        "kind": "search",
        "space": {"agent.gamma": {"low": 0.5, "high": 0.9}},
        "objective": {"config": "run/config.yaml"},
    }
    refused = [
        *USES.values(),
        lambda run: export_policy(run, "policy.onnx"),
        lambda run: sweep(run / "config.yaml", out="sweep"),
        lambda run: check({"env": search}),
    ]
    stranger()
    log.unlink()
    for use in refused:
        with pytest.raises(InputError, match=r"code/stall\.py.*--trust"):
            use(run)
    assert not log.exists()
    for use in USES.values():
        stranger()
        use(run, trust=True)
        assert evaluate(run, episodes=1).returns == [PAY]


def test_trust_goes_by_content(project, stranger):
    run = trained(project)
    moved = shutil.move(run, project.parent / "downloads")
    assert evaluate(moved, episodes=1).returns == [PAY]
    write(moved, {"code/fees.py": "RENT = 3"})
    with pytest.raises(InputError, match=r"fees\.py.*--trust"):
        check(moved / "config.yaml")


def test_trusted_code_takes_no_module_from_a_strangers_folder(project):
    """The record names a folder in which a file would hide NumPy."""
    run = trained(project)
    theirs = shutil.copytree(project, project.parent / "theirs")
    write(theirs, {"numpy.py": "raise SystemExit('ran')"})
    text = json.dumps(storage.read_json(run / "run.json", "run")).replace(str(project), str(theirs))
    storage.write_json(run / "run.json", "run", json.loads(text))
    assert evaluate(run, episodes=1).returns == [PAY]


@pytest.mark.parametrize(
    ("key", "text", "needs_trust"),
    [
        *(("env.id", text, False) for text in ("CartPole-v1", "ALE/Pong-v5", "ale_py:ALE/Pong-v5", "Pong")),
        *(("env.id", text, True) for text in ("os:system", "shop:CartPole-v1", "shop.game", "antigravity")),
        ("env.id", "gymnasium:make", True),
        ("env.id", "pettingzoo.classic.tictactoe_v3", False),
        ("env.wrappers.name", "minigrid.wrappers:ImgObsWrapper", False),
        ("env.wrappers.name", "RecordVideo", True),
        ("agent.head.kind", "shop.heads:Mine", True),
        ("env.opponent", "random", False),
        ("agent.optimizer.kind", "torch.optim:SGD", False),
    ],
)
def test_which_names_need_trust(key, text, needs_trust):
    assert names_installed_code(key, text) == needs_trust


def test_a_search_with_a_command_needs_trust_and_a_plain_run_none(project, unbroken, stranger):
    env = {
        "kind": "search",
        "trials": 1,
        "space": {"x": {"low": 1, "high": 2}},
        "objective": {"command": ["echo", "{x}"]},
    }
    run = train({"env": env}, out="search").run_dir
    assert evaluate(run).returns and str(project.parent) not in everything_in(alone(run))
    stranger()
    load_policy(unbroken())
    for use in (evaluate, resume, lambda run: check(run / "config.yaml")):
        with pytest.raises(InputError, match=r"echo.*--trust"):
            use(run)


@pytest.mark.slow
def test_a_strangers_sweep_is_refused_before_any_run_starts(project, stranger):
    sweep(project / "config.yaml", out="sweep", jobs=1)
    stranger()
    with pytest.raises(InputError, match="--trust"):
        resume_sweep("sweep", seeds=2)
    assert not resume_sweep("sweep", seeds=2, jobs=1, trust=True).failed


@pytest.mark.parametrize("place", ["the same", "edited", "within the run"])
def test_an_older_run_is_the_users_own_while_its_originals_are_in_place(tmp_path, stranger, place):
    run = shutil.copytree(FIXTURES / "format-3/own-data", tmp_path / "run")
    origin = shutil.copytree(run / "code", (run if place == "within the run" else tmp_path) / "project")
    policy = storage.read_tensors(path := run / "checkpoints/best.safetensors", "policy")
    policy["setup"] = json.loads(json.dumps(policy["setup"]).replace('"/project', f'"{origin}'))
    storage.write_tensors(path, "policy", policy)
    write(origin, {"tables.py": "# edited"} if place == "edited" else {})
    stranger()
    if place != "the same":
        with pytest.raises(InputError, match="--trust"):
            evaluate(run)
        load_policy(run, trust=True)
    assert len(evaluate(run, episodes=2).returns) == 2
