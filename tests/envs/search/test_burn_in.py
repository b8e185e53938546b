import numpy as np
import pytest

from rlrun.buffers import Elite, Replay
from rlrun.core.errors import ConfigError
from rlrun.envs.search.kind import burn_in
from rlrun.envs.search.section.env import SearchEnv
from rlrun.envs.search.trials import table
from rlrun.envs.search.trials.burn_in import read_burn_in

POINTS = [
    (0.99998, 0.29494, 0.90312, 1.0e-30),
    (0.80392, 0.64776, 0.44434, 1.3e-22),
    (0.84603, 0.43515, 0.67922, 3.7e-22),
    (0.47509, 0.47235, 0.32161, 0.22729),
]
SCORES = [24.157, 36.649, 36.036, 27.832]
SPACE = {"lr": {"low": 1e-5, "high": 1, "log": True}, "n": {"low": 1, "high": 5000, "type": "int"}}
SPACE |= {"act": {"choices": ["relu", "=1+1", 16, True, None, [8, 8]]}}


def env(**keys):
    return SearchEnv.model_validate({"objective": "branin", "direction": "maximize", "space": SPACE} | keys)


def four_trials(**keys):
    rows = [
        {"params": dict(zip("abcd", p, strict=True)), "score": r} for p, r in zip(POINTS, SCORES, strict=True)
    ]
    return env(space={name: {"low": 0, "high": 1} for name in "abcd"}, burn_in=rows, **keys)


def filled(config, **keys):
    replay = Replay((5,), float, action_dtype=float, reward_dtype=float, seed=0, **keys)
    burn_in(replay, read_burn_in(config), config)
    return replay


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize(("reward", "gamma"), [("terminal", 1), ("every_step", 0)])
def test_four_trials_of_four_values_are_sixteen_transitions(reward, gamma, direction, sign):
    config = four_trials(reward=reward, direction=direction)
    batch = filled(config, gamma=1, replacement=False).sample(100)
    columns = (batch.observations, batch.actions, batch.rewards, batch.discounts, batch.next_observations)
    found = list(zip(*(column[batch.ids.argsort()].tolist() for column in columns), strict=True))
    expected = []
    for (a, b, c, d), score in zip(POINTS, SCORES, strict=True):
        early = sign * score if reward == "every_step" else 0
        expected += [
            ([0, 0, 0, 0, 0], a, early, 1, [a, 0, 0, 0, 1]),
            ([a, 0, 0, 0, 1], b, early, 1, [a, b, 0, 0, 2]),
            ([a, b, 0, 0, 2], c, early, 1, [a, b, c, 0, 3]),
            ([a, b, c, 0, 3], d, sign * score, 0, [a, b, c, d, 4]),
        ]
    assert found == expected

    # Folded as a search folds them, each holds its trial's score, and the elite half is the best trial.
    replay = filled(config, gamma=gamma, n_step=4, sampler=Elite())
    batch, best = replay.sample(8), 1 if sign > 0 else 0
    assert len(replay) == 16
    assert batch.rewards[:4].tolist() == [sign * SCORES[best]] * 4
    assert sorted(batch.actions[:4]) == sorted(POINTS[best])
    np.testing.assert_array_equal(batch.next_observations[:4, :4], [POINTS[best]] * 4)


def read(tmp_path, text, **entry):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    trials = read_burn_in(env(burn_in={"file": str(tmp_path / "t.csv"), **entry}))
    return [(*trial.params.values(), trial.score) for trial in trials]


@pytest.mark.parametrize(
    "text",
    [
        "lr,n,act,score\n0.001,1200,relu,0.5\n0.1,2,true,-3\n",
        "\ufeffScore,ACT,LR, n ,note\r\n0.5,ReLU,1e-3,1200.0,x\r\n\r\n,,,,\r\n-3,TRUE,1.00E-01,2\r\n",
        "My trials, May\n\nlr;n;act;score\n0,001;1.200;relu;0,5\n0,1;2;True;-3\n",
        'sep=,\nlr,n,act,score\n"0,001",1200,relu,"0,5"\n"0,1",2,true,-3',
        'lr\tn\tact\tscore\r0.001\t"1,200"\trelu\t50%\r0.1\t2\ttrue\t-3\r',
        ",number,value,duration,params_act,params_lr,params_n,state\n"
        "0,0,0.5,0 days,relu,0.001,1200,COMPLETE\n1,1,9,0 days,relu,0.5,3,PRUNED\n"
        "2,2,,0 days,relu,0.5,3,FAIL\n3,3,-3.0,0 days,True,0.1,2,COMPLETE\n",
        "value,params_lr,params_n,params_act,params_fixed,state\n"
        "0.5,0.001,1200,relu,7,COMPLETE\n-9,1,1,relu,7,TrialState.PRUNED\n-3,0.1,2,True,7,COMPLETE\n",
        "lr,n,act,score,Status\n0.001,1200,relu,0.5,ok\n1,1,relu,0,failed\n1,1,relu,0,5,ok\n0.1,2,true,-3,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert repr(read(tmp_path, text)) == repr([(0.001, 1200, "relu", 0.5), (0.1, 2, True, -3.0)])


def test_other_programs_spellings_of_a_choice(tmp_path):
    text = 'lr,n,act,loss\n1,1,16.0,1\n1,1,,2\n1,1,"(8, 8)",3\n1,1,=1+1,4\n1,1,\'=1+1,5'
    assert [row[2] for row in read(tmp_path, text, column="loss")] == [16, None, [8, 8], "=1+1", "=1+1"]


def test_rows_that_cannot_be_used_are_reported_by_number(tmp_path, caplog):
    text = "title\nlr,n,act,score\n2,1,relu,1\n\n1,1,relu,\n1,1,relu,nan\n1,1,relu,7\n" + "1,1,gelu,1\n" * 30
    assert read(tmp_path, text) == [(1, 1, "relu", 7)]
    for notice in (
        "row 3 is skipped: lr 2 is outside",
        "row 5 is skipped: it has no score",
        "row 6 is",
        "36, 37.",
    ):
        assert notice in caplog.text
    rows = [{"params": {"lr": 1, "n": 1, "act": 16}, "score": score} for score in (1, None)]
    assert len(read_burn_in(env(burn_in=rows))) == 1
    assert "item 2 is skipped: it has no score" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column for lr, n, act"),
        ("lr,act,score\n1,relu,1", "no column for n"),
        ("lr,n,act,loss\n1,1,relu,1", "it has loss. Name the one"),
        ("lr,n,act,score,score\n1,1,relu,1,2", "2 columns called score"),
        ("lr,n,act,score\n1,1,relu,0,5", "row 2, it has more cells"),
        ("value,lr,n,act,params_depth\n1,1,1,relu,2\n1,1,1,relu,3", "also vary depth"),
        ("trial,status,score,lr,n,act,k,seconds,error\n1,,1,1,1,relu,2,,\n2,,1,1,1,relu,3,,", "also vary k"),
        ("lr;n;act;score\n1;1;relu;1,234", "row 2: 1,234 may hold"),
        ("lr,n,act,score\n5,1,relu,1", "no trial that can be used. In row 2"),
        ("lr,n,act,score\n1,1,relu,1".encode("utf-16"), "CSV UTF-8"),
        ("lr,n,act,score\n" + "1,1,relu,1\n" * 6, "limit of 5 rows"),
    ],
)
def test_an_unreadable_table_is_refused_with_its_cause(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(table, "MAX_ROWS", 5)
    with pytest.raises(ConfigError, match=f"env.burn_in: .*t.csv.*{message}"):
        read(tmp_path, text)
