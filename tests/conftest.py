import gc
import os
import shutil
import signal

import pytest

pytest.register_assert_rewrite("run_kit")
gc.set_threshold(100_000)  # As in `rl`. Importing and compiling would keep searching in vain for cycles.

# Under `nohup pytest &` these are ignored, and the commands that tests signal would inherit that.
for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)


@pytest.fixture(scope="session", autouse=True)
def _own_record_of_trust(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def stranger(tmp_path_factory, monkeypatch):
    """A function that makes the test a user who has trained and trusted nothing."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The folder of a finished small run, made once for each set of overrides. Do not change it."""
    from run_kit import small_run

    runs = {}

    def run_with(*overrides):
        if overrides not in runs:
            runs[overrides] = small_run(tmp_path_factory.mktemp("unbroken") / "run", *overrides).run_dir
        return runs[overrides]

    return run_with


@pytest.fixture
def finished(unbroken, tmp_path):
    """A finished small run of the test's own."""
    return shutil.copytree(unbroken(), tmp_path / "finished")
