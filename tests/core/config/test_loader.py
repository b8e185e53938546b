import re
from pathlib import Path

import pytest

from rlrun.core.config.loader import MAX_EXTENDS, config_text, flatten, load_config, stored_sources
from rlrun.core.config.presets import preset_paths, preset_text, presets
from rlrun.core.errors import InputError

ENV = "env: {id: CartPole-v1}\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="c.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def load(text, *overrides):
    return load_config(write(text), overrides)


def refusal(config, *overrides):
    with pytest.raises(InputError) as caught:
        load_config(config, overrides)
    assert caught.value.exit_code == 2
    return str(caught.value)


SAMPLE = "env:\n  id: CartPole-v1  # é\nagent:\n  lr: 0.0001\n  backend: torch\n  double: false\nseed: 10\n"


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n"),
        f"---\n{SAMPLE}...\n",
        SAMPLE.replace(": ", ":\t"),
        SAMPLE.replace("0.0001", "1e-4"),
        SAMPLE.replace("0.0001", "'1e-4'"),
        SAMPLE.replace("seed: 10", "seed: 010"),
        SAMPLE.replace("seed: 10", "seed: 1e1"),
        SAMPLE.replace("torch", "Torch"),
        SAMPLE.replace("false", "No"),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(saved):
    config = load(saved)
    assert (config.seed, config.agent.lr, config.agent.backend) == (10, 0.0001, "torch")
    assert config == load(SAMPLE)


def test_a_count_in_scientific_notation_is_an_int():
    assert repr(load(ENV + "train: {steps: 1e6}").train.steps) == "1000000"


@pytest.mark.parametrize("word", ["none", "None", "NONE"])
def test_the_choice_none_in_any_case(word):
    assert load(ENV + f"buffer: {{kind: Prioritized, normalize: {word}}}").buffer.normalize == "none"


@pytest.mark.parametrize(
    ("text", "start", "remedy"),
    [
        ("", "the file is empty", "env: {id: CartPole-v1}"),
        ("# nothing\n", "the file is empty", "env: {id: CartPole-v1}"),
        ("- 1", "the file holds [1]", "env: {id: CartPole-v1}"),
        ("seed: 1", "env: is missing", "env: {id: CartPole-v1}"),
        ("env: Acrobot-v1", "env: must be a section", "{id: Acrobot-v1}"),
        ("env: {Id: A}", "env.Id: unknown key", "env.id"),
        ("env:\n\tid: A", "line 2: not valid YAML", "not tabs"),
        ("env: {id: é}".encode("latin-1"), "not YAML text", "UTF-8"),
        ("env: {id: \0}", "not YAML text", "UTF-8"),
        (ENV + "---\nseed: 1", "line 2: not valid YAML", "single document"),
        (ENV + "seed: !!python/name:os.getcwd x", "line 2: the YAML tag", "Remove it"),
        (ENV + "extend: a.yaml", "extend: unknown key", "Did you mean extends?"),
        (ENV + "agent: {gama: 0.9}", "agent.gama: unknown key", "Did you mean agent.gamma?"),
        (ENV + "train: {lr: 0.1}", "train.lr: unknown key", "agent.lr"),
        (ENV + "agent: {learning_rate: 0.1}", "agent.learning_rate: unknown key", "Did you mean agent.lr?"),
        (
            ENV + "agent: {backup: {kind: a.py:B, alpha: 1}}",
            "agent.backup.alpha",
            "under agent.backup.kwargs",
        ),
        (ENV + "agent: {lr:0.1}", "agent.lr:0.1: unknown key", "a space after the colon"),
        (ENV + "agent.head.kind: c51", "agent.head.kind: unknown key", "`agent: {head: {kind: ...}}`"),
        (ENV + "buffer: {alpha: 0.5}", "buffer.alpha: unknown key", "buffer.kind: prioritized"),
        (ENV + "buffer: {kind: priority}", "buffer.kind: must be one of", "Did you mean prioritized?"),
        (ENV + "buffer: {kind: [1]}", "buffer.kind: must be one of", "uniform"),
        (ENV + "agent: {head: C51}", "agent.head: must be a section", "{kind: C51}"),
        (ENV + "agent:\n  lr: 1\n  lr: 2", "agent.lr: duplicate key", "lines 3 and 4"),
        (ENV + "train: {steps: 10,000}", "train.0: a key must be a word", "10_000"),
        (ENV + "agent:\n  gamma: 0,9", "agent.gamma: must be a number", "0.5"),
        (ENV + "train: {steps: true}", "train.steps: must be a number", "not true"),
        (ENV + "train: {steps: 1.5}", "train.steps: must be a whole number", "not 1.5"),
        (ENV + "train: {steps: 0}", "train.steps: must be at least 1", "not 0"),
        (ENV + "seed: 1e30", "seed: must be below 2**63", ""),
        (ENV + f"seed: {'9' * 5000}", "seed: must be a finite number", ""),
        (ENV + "agent: {lr: 1e300}", "agent.lr: is too large", "3.4e+38"),
        (ENV + "agent: {lr: .nan}", "agent.lr: must be a finite number", ""),
        (ENV + "agent: {lr: NaN}", "agent.lr: must be a number", ""),
        (ENV + "agent: {gamma: {start: 1}}", "agent.gamma.end: is missing", "Add it"),
        (ENV + "agent: {double: 2}", "agent.double: must be true or false", ""),
        (ENV + "agent: {network: {hidden: 64}}", "agent.network.hidden: must be a list", "brackets"),
        (ENV + "agent: {network: {hidden: [8, 0]}}", "agent.network.hidden.1: must be at least 1", ""),
        (ENV + "agent: {target: {every: 5, tau: 0.1}}", "agent.target: give `every`", "not both"),
        (ENV + "buffer: {capacity: none}", "buffer.capacity: must be a number", "write null"),
        (ENV + "[1]: 2", "line 2: a key must be", ""),
        (ENV + '"a\\nb": 2', "line 2: a key must be", ""),
        ("env:\n\xa0id: A", "line 2: a key must be", "\\xa0id"),
        (ENV + "null: 2", "None: a key must be a word", ""),
        ("env: {id: A, count: 5000}", "env.count: must be at most 4096", ""),
        ("env: {id: A, kwargs: {a: [.nan]}}", "env.kwargs.a: must not hold NaN", ""),
        ("env: {id: A, kwargs: {a: no}}", "env.kwargs.a: no is ambiguous", 'false, or "no"'),
        ("env: {id: A, kwargs: {a: 1,5}}", "env.kwargs.5: a key must be a word", ""),
        ('env: {id: "a\\0/b.py:E"}', "env.id: 'a\\x00/b.py' is no path", "NUL"),
        (f"env: {{id: {'a/' * 3000}b.py:E}}", "env.id: 'a/a/", "4,096 characters"),
        (ENV + 'agent: {init_from: "\\0"}', "agent.init_from: '\\x00' is no path", "NUL"),
        ("extends: [a, b]", "extends: must name one preset or file", ""),
        ("extends: cartpol", "extends: cartpol is neither", "Did you mean cartpole?"),
        ('extends: "a\\0/b"', "extends: 'a\\x00/b' is neither", "rl presets"),
        (f"extends: {'a' * 5000}/b", "extends: aaa", "rl presets"),
        ("extends: c.yaml", "extends: the files form a cycle", "c.yaml -> c.yaml"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_file_is_refused_with_its_name_the_key_and_a_remedy(text, start, remedy):
    message = refusal(write(text))
    assert message.startswith(f"c.yaml: {start}")
    assert remedy in message
    assert len(message) < 400


@pytest.mark.parametrize(
    ("override", "start"),
    [
        ("seed", "'seed' is not an override"),
        ("agent..lr=1", "'agent..lr=1' is not an override"),
        ("buffer.capacity=", "buffer.capacity: has no value"),
        ("env.kwargs.colour=#fff", "env.kwargs.colour: has no value"),
        ("--seed=3", "--seed: unknown key. Did you mean seed?"),
        ("agent.network.hidden=[1,", "agent.network.hidden: not valid YAML"),
        ("agent.network.hidden.0=8", "agent.network.hidden: must be a list"),
        ("env.id=\udcff", "env.id: not YAML text"),
        ("seed.a=1", "seed: must be a number"),
        ("extends=cartpole", "extends: works in a file only"),
        (f"env.kwargs{'.a' * 2000}=1", "env.kwargs.a: nested more than 32"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_override_is_blamed_on_the_command_line(override, start):
    assert refusal(write(ENV), override).startswith(f"command line: {start}")


@pytest.mark.parametrize("name", ["", "\0", "a" * 5000, "a/" * 5000, "~/no/such.yaml"], ids=range(5))
def test_a_path_that_names_no_file(name):
    assert "neither a file nor a preset" in refusal(name)


@pytest.mark.parametrize("name", ["CartPole-v1", "task.py", "task.py:Task"])
def test_a_task_in_place_of_a_config_is_pointed_to_its_key(name):
    write("import gymnasium", "task.py")
    assert f"{name} is no config" in refusal(name) and "env: {id:" in refusal(name)


def test_a_near_miss_of_a_path_suggests_the_file():
    write(ENV, "sub/config.yaml")
    assert "Did you mean sub/config.yaml?" in refusal("sub/confg.yaml")
    assert "Give the file in it: sub/config.yaml" in refusal("sub")


def test_the_layer_that_gave_the_bad_value_is_blamed():
    write(ENV + "agent: {gamma: 2}", "base.yaml")
    assert refusal(write("extends: base.yaml\nagent: {lr: 1}"), "agent.lr=2").startswith(
        "base.yaml: agent.gamma"
    )
    assert refusal(write("seed: 1"), "seed=2").startswith("c.yaml: env: is missing")


def test_later_layers_win_and_paths_belong_to_the_file_that_gives_them(tmp_path):
    write("env: {id: e.py:My.pyEnv, count: 2}\nseed: 1\ntrain: {every: 1}", "sub/base.yaml")
    text = "extends: sub/base.yaml\nseed: 2\ntrain: {every: 2}\nenv: {wrappers: [w.py:W]}"
    config = load(text, "train.every=3", "agent.init_from=old")
    assert (config.env.count, config.seed, config.train.every) == (2, 2, 3)
    assert config.env.id == f"{tmp_path}/sub/e.py:My.pyEnv"
    assert config.env.wrappers[0].name == f"{tmp_path}/w.py:W"
    assert config.agent.init_from == f"{tmp_path}/old"


def test_the_length_of_an_extends_chain_is_limited():
    write(ENV, "0.yaml")
    for link in range(1, MAX_EXTENDS + 2):
        write(f"extends: {link - 1}.yaml", f"{link}.yaml")
    assert load_config(f"{MAX_EXTENDS}.yaml").env.id == "CartPole-v1"
    assert "more than 16 files deep" in refusal(f"{MAX_EXTENDS + 1}.yaml")


def test_a_file_may_extend_the_preset_whose_name_it_has():
    preset = load_config("CartPole", ["seed=77"])
    assert load_config(write("extends: cartpole\nseed: 77", "cartpole")) == preset


@pytest.mark.parametrize("name", preset_paths())
def test_each_preset_loads_and_is_described(name):
    assert load(preset_text(name)) == load_config(name)
    assert preset_text(name).startswith(f"# {presets()[name]}\n")


RICH = """
env:
  id: e.py:Env
  kwargs: {z: "no", kind: "1e3", map: {1: [0.1, null]}, "<<": é}
  wrappers: [ClipAction, {name: w.py:W, kwargs: {a: [1, 2]}, train_only: yes}]
buffer: {kind: prioritized, capacity: null, normalize: none}
agent:
  network: {kind: conv, layers: [{channels: 4}]}
  head: {kind: c51}
  noisy: true
  lr: {start: 1e-3, end: 1e-7, shape: exponential}
  target: {tau: 0.01}
"""


@pytest.mark.parametrize("text", [ENV, RICH], ids=["plain", "rich"])
def test_config_text_round_trips(text):
    config = load(text)
    written = config_text(config)
    for again in (stored_sources(written, "s").validate(), load_config(write(written, "run/config.yaml"))):
        assert again == config
        assert config_text(again) == written


def test_config_text_puts_kind_first_and_one_key_on_a_line():
    text = config_text(load(RICH))
    for section in ("env", "buffer", "agent", "network", "head", "backup"):
        assert re.search(rf"^ *{section}:\n +kind: ", text, re.MULTILINE)
    assert "\n    hidden: [256]\n" in text
    assert "kwargs:\n    z: " in text


def test_a_stored_config_takes_overrides_and_keeps_its_schedules():
    config = stored_sources(config_text(load(RICH, "train.steps=50")), "s", ["train.steps=90"]).validate()
    assert (config.train.steps, config.agent.lr.steps) == (90, 50)


def test_a_stored_config_that_holds_no_keys():
    with pytest.raises(InputError, match=r"^policy: the file holds"):
        stored_sources("text", "policy")


def test_flatten():
    assert flatten({"a": {"b": [1], "c": {}}, "d": 2}) == {"a.b": [1], "a.c": {}, "d": 2}
