import pytest

from rlrun.core.errors import RunError
from rlrun.envs.search.command import filled_in
from rlrun.envs.search.printed_scores import PrintedScores


def read(text, name=None, as_report=False):
    scores = PrintedScores(name)
    reports = [scores.read(line, as_report) for line in text.splitlines()]
    return scores.final(), [each for each in reports if each is not None]


@pytest.mark.parametrize("line", ["loss 0.31 epoch 10", "loss: 1 234.5", "loss=0.3 acc=0.9", "3 4"])
def test_a_line_with_several_numbers_is_doubted(line):
    assert "env.objective.score" in read(line)[0].doubt


@pytest.mark.parametrize("line", ["0.31", "top1: 0.31", "epoch 3\nLoss = 3.1e-1\n\n"])
def test_a_lone_number_is_not(line):
    assert (read(line)[0], read(line)[0].doubt) == (0.31, None)


@pytest.mark.parametrize(
    "text",
    [
        "loss 0.31 epoch 10",
        "epoch 10, LOSS=3.1e-1, val_loss=7\ndone in 5 s",
        '{"train/loss": 4, "loss": 0.31}',
        "loss: 2\nloss: tensor(0.31, grad_fn=<Mean>)",
        "loss:\x1b[32m0.31\x1b[0m,acc:0.9",
        "loss: 9\nloss: 0.31 100%",
    ],
)
def test_a_named_score_is_found_among_other_numbers(text):
    assert read(text, "loss")[0] == 0.31


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("loss: 1 234.5", "no plain"),
        ("loss: 1,234.5", "no plain"),
        ("loss 0,31", "no plain"),
        ("loss: 1m30s", "no plain"),
        ("loss: 45/50", "no plain"),
        ("loss: 1.234,5", "no plain"),
        ("loss: 2\nloss: n/a", "NUMBER"),
        ("0.3", "`loss: NUMBER`"),
    ],
)
def test_a_named_score_that_is_missing_or_ambiguous_fails(text, why):
    with pytest.raises(RunError, match=why):
        read(text, "loss")


def test_reports_without_a_name_must_share_their_label():
    assert read("starting 3 workers\nloss: 2\nloss: 1", as_report=True) == (1, [2, 1])
    with pytest.raises(RunError, match="several labels"):
        read("epoch: 1\nloss: 2", as_report=True)


def test_an_absent_parameter_takes_its_word_and_its_flag_along():
    words = ["run", "--fast", "--m={m}", "-m", "{m}", "{m}", "--lr", "{lr}"]
    assert filled_in(words, {"lr": 0.1}, ["lr", "m"]) == ["run", "--fast", "--lr", "0.1"]
