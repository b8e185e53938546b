import pytest

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError


def load(overrides):
    return load_config({"env": {"id": "A"}}, overrides.split())


def test_noisy_turns_epsilon_off_unless_it_is_given():
    assert load("agent.noisy=true").agent.epsilon == 0
    assert load("agent.noisy=true agent.epsilon=0.1").agent.epsilon == 0.1


def test_part_of_an_epsilon_schedule_is_completed_from_the_default():
    epsilon = load("agent.epsilon.end=0.2").agent.epsilon
    assert (epsilon.start, epsilon.end, epsilon.steps) == (1, 0.2, 20_000)


def test_a_schedule_without_steps_spans_the_run():
    assert load("agent.lr.start=1 agent.lr.end=0 train.steps=77").agent.lr.steps == 77


def test_the_c51_support_follows_gamma():
    head = load("agent.head.kind=c51 agent.gamma=0.9 agent.head.v_min=0").agent.head
    assert (head.v_min, head.v_max) == (0, 10)


@pytest.mark.parametrize(
    ("overrides", "key", "remedy"),
    [
        ("agent.head.kind=c51 agent.gamma=1", "agent.head", "agent.head.v_min=0 agent.head.v_max=9"),
        ("agent.head.kind=c51 agent.head.v_min=100", "agent.head.v_min", "agent.head.v_min=99"),
        ("agent.epsilon.start=1.5", "agent.epsilon", "agent.epsilon.start=1"),
        ("agent.lr=0", "agent.lr", "agent.lr=1e-9"),
        ("agent.epsilon.end=0 agent.epsilon.shape=exponential", "agent.epsilon", "agent.epsilon.end=0.1"),
        ("agent.head.kind=iqn agent.network.hidden=[]", "agent.network.hidden", "agent.network.hidden=[64]"),
        ("buffer.kind=prioritized buffer.error_min=2", "buffer", "buffer.error_max=null"),
        ("train.warmup=0 env.count=2 buffer.capacity=12", "buffer.capacity", "buffer.capacity=13"),
        ("buffer.capacity=1002", "train.warmup", "buffer.capacity=1003"),
        (
            "buffer.capacity=60 train.warmup=0 buffer.replacement=no",
            "train.batch_size",
            "train.batch_size=57",
        ),
    ],
)
def test_what_cannot_work_together_is_refused_until_it_is_remedied(overrides, key, remedy):
    with pytest.raises(ConfigError) as caught:
        load(overrides)
    assert caught.value.key == key
    load(f"{overrides} {remedy}")
