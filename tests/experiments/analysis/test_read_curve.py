"""A run's `metrics.jsonl`, as editors save it and as a live run leaves it."""

import pytest

from rlrun.core.errors import DamagedFileError
from rlrun.experiments.analysis.metrics import MAX_LINE, logged_tags, read_curve

LINE = '{{"step": {0}, "time/seconds": 1, "eval/return": {0}}}\n'
LOG = LINE.format(1) + LINE.format(2)
FORMS = {
    "byte-order mark": f"\ufeff{LOG}",
    "crlf": LOG.replace("\n", "\r\n"),
    "cr": LOG.replace("\n", "\r"),
    "empty lines": LOG.replace("\n", "\n\n"),
    "no last line break": LOG.rstrip(),
    "half a line": LOG + LINE.format(34)[:-3],
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_curve(tmp_path, text):
    (tmp_path / "metrics.jsonl").write_bytes(text.encode())
    assert read_curve(tmp_path, "eval/return").tolist() == [[1, 2], [1, 1], [1, 2]]
    assert logged_tags([tmp_path]) == {"time/seconds", "eval/return"}


def test_a_log_of_several_blocks_loses_no_point(tmp_path):
    steps = list(range(MAX_LINE // 20))
    (tmp_path / "metrics.jsonl").write_text("".join(map(LINE.format, steps)))
    assert read_curve(tmp_path, "eval/return")[2].tolist() == steps


def test_utf_16_is_refused_and_not_taken_for_a_run_without_evaluations(tmp_path):
    (tmp_path / "metrics.jsonl").write_text(LOG, "utf-16")
    with pytest.raises(DamagedFileError, match="not UTF-8"):
        read_curve(tmp_path, "eval/return")
