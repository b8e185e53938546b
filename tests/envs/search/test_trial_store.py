from search_kit import write_search

from rlrun.core.config.loader import load_config
from rlrun.engine.storage import files as storage
from rlrun.envs.search.trials.store import TrialStore
from rlrun.envs.search.trials.table import TRIALS, table_of
from rlrun.envs.search.trials.trial import Trial


def test_the_table_is_appended_to_and_is_rewritten_only_when_that_would_be_wrong(tmp_path, monkeypatch):
    store, written = TrialStore(tmp_path, load_config(write_search(tmp_path)).env, None), []
    write = storage.write_bytes
    monkeypatch.setattr(
        storage, "write_bytes", lambda path, *more: written.append(path.name) or write(path, *more)
    )

    def rewrites_after(*numbers):
        for number in numbers:
            error = None if number % 2 else '=a "quoted", é\nline'
            store.add(
                number, Trial([0, 0], {"x": 0.5, "y": number}, None if error else 1.0, error, 0.1), None
            )
            assert (tmp_path / TRIALS).read_bytes() == table_of([], store.trials, ["x", "y"])
        return written.count(TRIALS)

    assert rewrites_after(1, 2, 4) == 0
    assert rewrites_after(3, 5) == 1
    (tmp_path / TRIALS).write_text("saved by a spreadsheet")
    assert rewrites_after(6, 7) == 2
    assert [path.read_text() for path in tmp_path.glob("*.changed*")] == ["saved by a spreadsheet"]
    (tmp_path / TRIALS).unlink()
    assert rewrites_after(8, 9) == 3
