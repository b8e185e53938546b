import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
NOT_INSTALLED = {"benchmarks", "docs", "examples", "tests"}
NOT_SOURCE = (".*", "__pycache__", "*.egg-info", "build", "dist", "runs", "venv")


def test_the_wheel_holds_every_source_module_and_preset_and_nothing_else(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(*NOT_SOURCE))
    files = [path.relative_to(source) for path in [*source.rglob("*.py"), *source.glob("configs/**/*.yaml")]]
    expected = {f"rlrun/{path.as_posix()}" for path in files if path.parts[0] not in NOT_INSTALLED}
    assert {"rlrun/__init__.py", "rlrun/cli/main.py"} <= expected
    assert {"rlrun/configs/suites/classic.yaml", "rlrun/configs/suites/published/classic.yaml"} <= expected

    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(command, check=True, cwd=tmp_path)
    (path,) = tmp_path.glob("*.whl")
    with ZipFile(path) as wheel:
        metadata = {name.partition("/")[2]: name for name in wheel.namelist() if ".dist-info/" in name}
        assert set(wheel.namelist()) - set(metadata.values()) == expected
        assert b"rl = rlrun.cli.main:main" in wheel.read(metadata["entry_points.txt"])
