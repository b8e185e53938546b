import pytest

from rlrun.core.errors import RunError
from rlrun.envs.search.objectives.command import filled_in
from rlrun.envs.search.objectives.printed_scores import AmbiguousScore, PrintedScores


def read(text, name=None, as_report=False):
    """A line that starts with `2>` is printed to stderr."""
    scores = PrintedScores(name)
    reports = [
        scores.read(line.removeprefix("2>"), as_report, line[:2] == "2>") for line in text.splitlines()
    ]
    return scores.final(), [each for each in reports if each is not None]


@pytest.mark.parametrize(
    "text",
    [
        "loss 0.31 epoch 10",
        "loss: 1 234.5",
        "loss=0.3 acc=0.9",
        "3 4",
        "loss: 0.09\nelapsed seconds: 1.00",
        "train loss: 0.1\nvalidation loss: 0.2",
        "0.09\nmemory = 512",
        "loss 0.09 after training\nepochs 3",
        "accuracy 93%\nseed: 3",
        "scored 93 points\ntook 1.5",
        "2>loss: 0.09\nelapsed: 1.00",
    ],
)
def test_without_a_name_numbers_under_several_labels_are_refused(text):
    with pytest.raises(AmbiguousScore):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "0.31",
        "top1: 0.31",
        "loss: 2\nLoss = 3.1e-1\n\n",
        "epoch 1 loss 0.5\nseconds: 3\n0.31",
        "torch 2.13.0, using 4 threads\n12 files found\nloss: 0.31",
        "2026-01-05 12:30:45,123 INFO loss=0.31",
        "2>model.py:12: UserWarning: slow\nloss: 0.31",
    ],
)
def test_a_bare_last_number_or_one_under_the_only_label_is_the_score(text):
    assert read(text)[0] == 0.31


def test_stderr_is_read_for_a_named_score_that_stdout_lacks_and_is_otherwise_named():
    assert read("2>loss=2\nepoch 1\n2>loss=1", "loss", as_report=True) == (1, [2, 1])
    assert read("loss=2\n2>loss=2\nloss=1\n2>loss=1,5", "loss", as_report=True) == (1, [2, 1])
    with pytest.raises(RunError, match=r"only to stderr.*env\.objective\.score"):
        read("2>0.31")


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
    with pytest.raises(AmbiguousScore, match="several labels"):
        read("epoch: 1\nloss: 2", as_report=True)


def test_an_absent_parameter_takes_its_word_and_its_flag_along():
    words = ["run", "--fast", "--m={m}", "-m", "{m}", "{m}", "--lr", "{lr}"]
    assert filled_in(words, {"lr": 0.1}, ["lr", "m"]) == ["run", "--fast", "--lr", "0.1"]
