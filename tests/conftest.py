import gc
import os
import shutil
import signal
from itertools import groupby

import pytest

pytest.register_assert_rewrite("run_kit")
gc.set_threshold(100_000)  # As in `rl`. Importing and compiling would keep searching in vain for cycles.

# Under `nohup pytest &` these are ignored, and the commands that tests signal would inherit that.
for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark all but some evenly spaced cases of each `sampled` test as `slow`."""
    sampled = (item for item in items if item.get_closest_marker("sampled"))
    for _, group in groupby(sampled, lambda item: item.function):
        cases = list(group)
        (count,) = cases[0].get_closest_marker("sampled").args
        # A stride of the golden ratio does not fall in step with any one parameter.
        kept = sorted(range(len(cases)), key=lambda place: place * 0.618034 % 1)[:count]
        for place in set(range(len(cases))) - set(kept):
            cases[place].add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _own_record_of_trust(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """A small run flushes dozens of times, which only a power cut could tell. Child processes still do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Hide the imported libraries from searches for cycles, each of which would otherwise take a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_diagnosis():
    """Comparing a small run with random play takes a fifth of its time, and changes nothing in it."""
    from rlrun.engine.evaluation import diagnosis

    compare = diagnosis._scores_if_alike
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diagnosis, "_scores_if_alike", lambda *_: None)
        yield compare


@pytest.fixture
def diagnosed(_no_diagnosis, monkeypatch):
    """The test's runs are compared with random play, as a user's are."""
    monkeypatch.setattr("rlrun.engine.evaluation.diagnosis._scores_if_alike", _no_diagnosis)


@pytest.fixture(scope="session", autouse=True)
def _idle_runs():
    """A run that ends before its first update is the quickest to make, though users are refused one."""
    from rlrun.training import plan

    check = plan.check_learning
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "check_learning", lambda config, may_idle: check(config, may_idle=True))
        yield check


@pytest.fixture
def no_idle_runs(_idle_runs, monkeypatch):
    """The test's runs are refused if they are too short to update or to reset, as a user's are."""
    monkeypatch.setattr("rlrun.training.plan.check_learning", _idle_runs)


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
