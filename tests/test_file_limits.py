"""Every reader refuses a file past its limit, in a process that has too little memory to hold that file."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

SPARE_MEMORY = 300_000_000
HUGE = None
"""Stands for a file of 4.3 GB, which is one line of zeros and takes no disk space."""


def alias_bomb(first, levels):
    """Return YAML in which each level repeats the one before ten times."""
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels))
    return "\n".join([f"a0: &a0 {first}", *lines])


CHAIN = {f"{n or 'config'}.yaml": f"extends: {n + 1}.yaml" for n in range(20)}
CASES = {  # The reader, the files by name, and a part of the refusal. The reader is given the first file.
    "huge config": ("config", {"a.yaml": HUGE}, "limit of 1.0 MB"),
    "huge parent": ("config", {"a.yaml": "extends: b.yaml", "b.yaml": HUGE}, "b.yaml: larger than the limit"),
    "long extends": ("config", CHAIN, "more than 16 files deep"),
    "deep config": ("config", {"a.yaml": "[" * 500_000}, "more than 32 levels"),
    "alias in itself": ("config", {"a.yaml": "a: &a [*a]"}, "alias contains itself"),
    "bomb of values": ("config", {"a.yaml": alias_bomb("x", 12)}, "more than 50,000 values"),
    "bomb of text": ("config", {"a.yaml": alias_bomb("x" * 500_000, 4)}, "1.0 MB once its aliases"),
    "huge positions": ("positions", {"a.txt": HUGE}, "larger than 5.0 MB"),
    "long position": ("positions", {"a.txt": "a," * 2_000_000}, "line 1: it has more than 100,000"),
    "huge burn-in": ("burn-in", {"a.csv": HUGE}, "limit of 50.0 MB"),
    "long burn-in": ("burn-in", {"a.csv": "x,score\n" + "1,1\n" * 100_001}, "limit of 100,000 rows"),
    "long burn-in line": ("burn-in", {"a.csv": "ab," * 10_000_000}, "a line longer than"),
    "wide burn-in": ("burn-in", {"a.csv": "x,score" + ",c" * 5_000 + "\n1,1" * 99_000}, "10,000,000 cells"),
    "huge code": ("code", {"a.py": HUGE}, "limit of 5.0 MB"),
    "code in UTF-16": ("code", {"a.py": "x\0=\0"}, "not UTF-8"),
    "huge record": ("record", {"run.json": HUGE}, "limit of 200.0 MB"),
    "deep record": ("record", {"run.json": "[" * 500_000}, "run.json is damaged"),
    "huge sweep": ("sweep", {"sweep.json": HUGE}, "limit of 200.0 MB"),
    "huge trial": ("trial", {"0000001.json": HUGE}, "limit of 200.0 MB"),
    "huge policy": ("policy", {"a.safetensors": HUGE}, "4.3 GB do not fit in memory"),
    "huge state": ("state", {"a.safetensors": HUGE}, "4.3 GB do not fit in memory"),
    "huge line": ("metrics", {"metrics.jsonl": HUGE}, "a line of over 1.0 MB"),
    "deep line": ("metrics", {"metrics.jsonl": '{"eval/return": ' + "[" * 500_000 + "\n"}, "is damaged"),
    "huge events": ("events", {"a.tfevents": HUGE}, "a.tfevents cannot be read"),
}
if find_spec("minari"):
    CASES["huge description"] = ("data set", {"metadata.json": HUGE}, "limit of 100.0 MB")
    CASES["deep description"] = ("data set", {"metadata.json": "[" * 500_000}, "recursion depth")


def readers():
    from rlrun.core.config.loader import load_config
    from rlrun.core.usercode.code import UserCode
    from rlrun.engine.storage import files as storage
    from rlrun.engine.storage.policy_file import read_policy
    from rlrun.engine.storage.status import read_record
    from rlrun.envs.connect4.positions import read_positions
    from rlrun.envs.search.section.env import SearchEnv
    from rlrun.envs.search.trials.burn_in import read_burn_in
    from rlrun.experiments.analysis.event_logs import read_event_logs
    from rlrun.experiments.analysis.metrics import logged_tags, read_curve
    from rlrun.experiments.sweeps.folder import SweepFolder

    if find_spec("minari"):
        from rlrun.engine.datasets.dataset import Dataset

    search = {"objective": "branin", "direction": "minimize", "space": {"x": {"low": 0, "high": 1}}}
    return {
        "config": load_config,
        "code": lambda path: UserCode().adopt("env.id", f"{path}:Task"),
        "positions": read_positions,
        "burn-in": lambda path: read_burn_in(SearchEnv(**search, burn_in=[{"file": str(path)}])),
        "record": lambda path: read_record(path.parent),
        "sweep": lambda path: SweepFolder(path.parent).read(),
        "trial": lambda path: storage.read_json(path, "trial"),
        "policy": lambda path: read_policy(path, "best"),
        "state": lambda path: storage.read_tensors(path, "state", mapped=("log/",)),
        "metrics": lambda path: (logged_tags([path.parent]), read_curve(path.parent, "eval/return")),
        "events": lambda path: read_event_logs(path.parent),
        "data set": lambda path: Dataset(path.parent, None, None),
    }


def refusals(root):
    """Cap this process's memory, and return what each case's reader says."""
    import resource

    from rlrun.core.errors import InputError

    read, said = readers(), {}
    # The imports reserve more address space on a machine with more cores, so the cap starts from there.
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY,) * 2)
    for case, (reader, files, _) in CASES.items():
        (folder := root / case).mkdir()
        for name, text in files.items():
            with (folder / name).open("w") as file:
                file.truncate(2**32) if text is HUGE else file.write(text)
        try:
            read[reader](folder / next(iter(files)))
        except Exception as error:
            said[case] = str(error) if isinstance(error, InputError) else type(error).__name__
        for name in files:
            (folder / name).unlink()
    return said


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on the address space.")
def test_every_reader_refuses_a_file_past_its_limit_under_a_cap_on_memory(tmp_path):
    done = subprocess.run([sys.executable, __file__, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert not {
        case: said.get(case) for case, (*_, cause) in CASES.items() if cause not in said.get(case, "")
    }


if __name__ == "__main__":
    print(json.dumps(refusals(Path(sys.argv[1]))))
