import gc
import json
import os
import pickle
import shutil
import sys
import time
import weakref
from types import ModuleType, SimpleNamespace

import pytest

import rlrun
from rlrun.core.errors import ConfigError, InputError
from rlrun.core.usercode import importer
from rlrun.core.usercode import project as project_module
from rlrun.core.usercode.code import UserCode
from rlrun.core.usercode.edits import edited_files, require_same_data
from rlrun.core.usercode.errors import call_with_kwargs, ran_user_code
from rlrun.core.usercode.stored import fingerprints, new_folder
from rlrun.core.usercode.trust import record_path

MAIN = "import helper\ndef f():\n    return helper.VALUE\n"
ALIVE = []
"""A run's modules last as long as its code."""


@pytest.fixture(autouse=True)
def _free_the_code():
    yield
    ALIVE.clear()


def project(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('__', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def adopted(folder, name="main.py:f", code=None):
    code = code or UserCode()
    ALIVE.append(code)
    return code, code.load("key", code.adopt("key", f"{folder}/{name}"))


def reopened(code):
    return UserCode.from_description(json.loads(json.dumps(code.describe())))


def test_imported_neighbours_are_stored_and_nothing_is_left_behind(tmp_path):
    project(tmp_path, main=MAIN, helper="from lib.deep import VALUE", lib__deep="VALUE = 1", unused="")
    names = ("main", "helper", "lib", "lib.deep")
    path, modules = list(sys.path), [sys.modules.get(name) for name in names]
    code, f = adopted(tmp_path)
    assert f() == 1
    assert set(code.stored["code"]["files"]) == {"main.py", "helper.py", "lib/deep.py"}
    assert set(filter(os.path.exists, sys.path)) <= set(path)
    assert [sys.modules.get(name) for name in names] == modules
    assert not list(tmp_path.rglob("__pycache__"))


def test_two_runs_keep_their_own_helpers_of_one_name(tmp_path):
    runs = [adopted(project(tmp_path / str(n), main=MAIN, helper=f"VALUE = {n}")) for n in (1, 2)]
    assert [f() for _, f in runs] == [1, 2]


def test_a_module_that_the_script_imported_does_not_stand_in_for_a_neighbour(tmp_path, monkeypatch):
    other = ModuleType("helper")
    monkeypatch.setitem(sys.modules, "helper", other)
    code, f = adopted(project(tmp_path, main=MAIN, helper="VALUE = 1"))
    assert f() == 1
    assert "helper.py" in code.stored["code"]["files"]
    assert sys.modules["helper"] is other


def test_a_clone_of_rlrun_beside_the_file_is_no_neighbour(tmp_path):
    project(tmp_path, main="import rlrun\ndef f():\n    return rlrun")
    (tmp_path / "rlrun").mkdir()
    (tmp_path / "rlrun/__init__.py").touch()
    assert adopted(tmp_path)[1]() is rlrun


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_file_is_one_module_whether_named_or_imported(tmp_path, order):
    project(tmp_path, a="class Task: pass", b="from a import Task")
    code = UserCode()
    first, second = (adopted(tmp_path, f"{name}.py:Task", code)[1] for name in order)
    assert first is second


@pytest.mark.parametrize("fate", ["moved", "changed"])
def test_the_stored_copy_runs_once_the_original_differs(tmp_path, fate, caplog):
    folder = project(tmp_path / "a", main=MAIN, helper="VALUE = 'é'")
    code, _ = adopted(folder)
    if fate == "moved":
        folder.rename(tmp_path / "b")
    else:
        project(folder, helper="VALUE = 2")
    assert result(code) == "é"
    assert ("The edit is not used" in caplog.text) == (fate == "changed")


def test_the_unchanged_original_runs_so_that_it_finds_its_data(tmp_path):
    code, _ = adopted(project(tmp_path, main="def f():\n    return __file__"))
    assert result(code) == str(tmp_path / "main.py")


def test_new_code_beside_stored_code_gets_its_own_folder(tmp_path):
    code = reopened(adopted(project(tmp_path / "a", main=MAIN, helper="VALUE = 1"))[0])
    project(tmp_path / "b", main=MAIN, helper="VALUE = 2")
    references = [code.adopt("key", name) for name in (f"{tmp_path}/b/main.py:f", "code/main.py:f")]
    assert references == ["code2/main.py:f", "code/main.py:f"]
    assert [code.load("key", reference)() for reference in references] == [2, 1]


def test_copies_are_written_byte_for_byte(tmp_path):
    source = b"# coding: latin-1\r\ndef f():\r\n    return '\xe9'\r\n"
    (tmp_path / "main.py").write_bytes(source)
    reopened(adopted(tmp_path)[0]).write(tmp_path / "run")
    assert (tmp_path / "run/code/main.py").read_bytes() == source


def test_a_stored_path_may_not_leave_the_run_folder(tmp_path):
    with pytest.raises(InputError, match="leaves the run folder"):
        UserCode.from_description({"code": new_folder("") | {"files": {"../../x.py": ""}}}).write(
            tmp_path / "run"
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("main.py", "as in main.py:MyClass"),
        ("main.py:", "as in main.py:MyClass"),
        ("main.py:Tsak", "Did you mean Task"),
        ("gone.py:Task", "relative to the config file"),
        pytest.param(f"{'a' * 300}.py:Task", "cannot read", id="overlong"),
    ],
)
def test_a_bad_reference(tmp_path, name, message):
    with pytest.raises(ConfigError, match=f"^key: .*{message}"):
        adopted(project(tmp_path, main="class Task: pass"), name)


@pytest.mark.parametrize(
    "files",
    [
        {"main": "def f():\n    1 / 0"},
        {"main": "from helper import f", "helper": "def f():\n    1 / 0"},
        {"main": "import helper", "helper": "1 / 0"},
        {"main": "def f(:"},
    ],
)
def test_errors_in_any_of_a_users_files_are_theirs(tmp_path, files):
    with pytest.raises((ZeroDivisionError, SyntaxError)) as caught:
        adopted(project(tmp_path, **files))[1]()
    assert ran_user_code(caught.value)


def test_other_errors_are_not(tmp_path):
    with pytest.raises(json.JSONDecodeError) as caught:
        adopted(project(tmp_path, main="from json import loads as f"))[1]("{")
    assert not ran_user_code(caught.value)


def test_kwargs_that_do_not_fit_are_blamed_on_their_key():
    def scaled(value, factor=1):
        return value * factor

    assert call_with_kwargs("key", scaled, {"factor": 3}, 2) == 6
    with pytest.raises(ConfigError, match=r"^key: scaled .*'facter'.* It takes factor\.$"):
        call_with_kwargs("key", scaled, {"facter": 3}, 2)


LAYOUTS = {
    "a package": {"lib/__init__.py": "", "lib/main.py": "from .helper import VALUE"},
    "a package by its name": {"lib/__init__.py": "", "lib/main.py": "from lib.helper import VALUE"},
    "a sibling by its name": {"lib/__init__.py": "", "lib/main.py": "from helper import VALUE"},
    "what the package imports": {
        "lib/__init__.py": "from .helper import VALUE\nfrom .main import *",
        "lib/main.py": "from . import VALUE",
    },
    "a subpackage": {
        "lib/__init__.py": "",
        "lib/sub/__init__.py": "",
        "lib/sub/main.py": "from ..helper import VALUE",
    },
    "no __init__": {"lib/main.py": "from .helper import VALUE"},
    "no __init__, from above": {"lib/sub/main.py": "from ..helper import VALUE"},
    "a folder beside the config": {"envs/main.py": "import lib.helper\nVALUE = lib.helper.VALUE"},
    "within a function": {"main.py": "def f():\n    from lib import helper\n    return helper.VALUE"},
    "relative, within a function": {
        "lib/main.py": "def f():\n    from .helper import VALUE\n    return VALUE"
    },
    "by importlib": {
        "main.py": "import importlib\ndef f():\n    return importlib.import_module('lib.' + 'helper').VALUE"
    },
}


def laid_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@pytest.mark.parametrize("fate", ["changed", "removed"])
@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_a_project_imports_as_it_would_in_python_and_so_does_its_copy(tmp_path, files, fate, caplog):
    main = next(name for name in files if name.endswith("main.py"))
    files = files | {main: f"def f():\n    return VALUE\n{files[main]}", "lib/helper.py": "VALUE = 1"}
    folder, code = laid_out(tmp_path / "project", files), UserCode(limits=[tmp_path / "project"])
    reference = code.adopt("key", f"{folder / main}:f")
    assert code.load("key", reference)() == 1
    if fate == "changed":
        laid_out(folder, {"lib/helper.py": "VALUE = 2"})
    else:
        shutil.rmtree(folder)
    again = reopened(code)
    assert again.load("key", reference)() == 1
    assert ("helper.py. The edit is not used" in caplog.text) == (fate == "changed")


def test_no_import_is_looked_for_above_the_limits(tmp_path):
    laid_out(tmp_path, {"project/main.py": "import stray", "stray.py": ""})
    with pytest.raises(ModuleNotFoundError):
        adopted(tmp_path / "project", code=UserCode(limits=[tmp_path / "project"]))


def test_a_bare_folder_or_a_package_s_module_does_not_hide_an_installed_package(tmp_path):
    main = "import numpy, yaml\ndef f():\n    return numpy.pi, yaml.safe_load('1')"
    laid_out(tmp_path, {"lib/__init__.py": "", "lib/main.py": main, "lib/yaml.py": "", "numpy/log.txt": ""})
    assert adopted(tmp_path, "lib/main.py:f")[1]() == (pytest.approx(3.14159), 1)


def test_a_user_s_objects_can_be_pickled(tmp_path):
    thing = adopted(project(tmp_path, main="from helper import f", helper="class f: pass"))[1]()
    assert type(pickle.loads(pickle.dumps(thing))) is type(thing)


def test_an_edit_does_not_reach_an_import_that_comes_later_in_the_run(tmp_path):
    main = "def f():\n    import helper\n    return helper.VALUE"
    code, f = adopted(project(tmp_path, main=main, helper="VALUE = 1"))
    project(tmp_path, helper="VALUE = 2")
    assert f() == 1 and code.stored["code"]["files"]["helper.py"] == "VALUE = 1"


def reader(folder, expression, files):
    """The code of a project whose `f` returns `expression`, after one call."""
    main = "import os, subprocess\nfrom pathlib import Path\nHERE = Path(__file__).parent\nf = lambda: "
    main += expression
    code, f = adopted(laid_out(folder, files | {"main.py": main}))
    f()
    return code


def result(code):
    again = reopened(code)
    return again.load("key", "code/main.py:f")()


READS = {
    "by name": "(HERE / 'data' / 'a.bin').read_bytes()",
    "by a computed name": "(HERE / 'data' / (chr(97) + '.bin')).read_bytes()",
    "from a listing": "next((HERE / 'data').iterdir()).read_bytes()",
}


@pytest.mark.parametrize("fate", ["code", "data", "removed"])
@pytest.mark.parametrize("expression", READS.values(), ids=READS)
def test_data_travels_with_the_code(tmp_path, expression, fate, caplog):
    folder = tmp_path / "project"
    code = reader(folder, expression, {"data/a.bin": b"\xff\x00", "notes.txt": "unread"})
    assert list(code.stored["code"]["data"]) == ["data/a.bin"]
    if fate == "removed":
        shutil.rmtree(folder)
    else:
        laid_out(folder, {"main.py" if fate == "code" else "data/a.bin": "# edited"})
    assert result(code) == b"\xff\x00"
    assert ("The edit is not used" in caplog.text) == (fate != "removed")


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("project/big.txt", "HERE / 'big.txt'"),
        ("shared/a.txt", "HERE.parent / 'shared' / 'a.txt'"),
        ("project/a.txt", "Path('a.txt')"),
    ],
    ids=["too large", "outside the folder", "from the working directory"],
)
def test_what_is_not_copied_is_found_and_its_change_is_refused(tmp_path, monkeypatch, name, path):
    monkeypatch.setattr(project_module, "MAX_DATA_BYTES", 3 if name.endswith("big.txt") else 9)
    laid_out(tmp_path, {name: "1234", "project/main.py": ""})
    monkeypatch.chdir(tmp_path / "project")
    code = reader(tmp_path / "project", f"({path}).read_text()", {})
    assert not code.stored["code"]["data"]
    laid_out(tmp_path, {"project/main.py": "# edited"})
    assert result(code) == "1234"
    laid_out(tmp_path, {name: "5678"})
    for use in (result, lambda code: require_same_data(code.stored)):
        with pytest.raises(InputError, match=f"{tmp_path / name} has changed.*--use-edits"):
            use(code)


def test_a_file_that_only_another_program_reads_is_not_copied_and_its_change_is_refused(tmp_path):
    code = reader(tmp_path, "subprocess.check_output(['cat', HERE / 'data/a.bin'])", {"data/a.bin": "1"})
    assert not code.stored["code"]["data"]
    laid_out(tmp_path, {"main.py": "# edited"})
    assert result(code) == b"1"
    laid_out(tmp_path, {"data/a.bin": "2"})
    with pytest.raises(InputError, match=r"a\.bin has changed"):
        require_same_data(code.stored)


@pytest.mark.parametrize("folder", ["project/levels", "project", "levels"])
def test_a_file_that_joins_a_listed_folder_is_not_seen(tmp_path, folder):
    levels = f"sorted((HERE.parent / {folder!r}).glob('*.map'))"
    laid_out(tmp_path, {f"{folder}/1.map": "a", f"{folder}/2.map": "b"})
    code = reader(tmp_path / "project", f"(len({levels}), {levels}[0].read_text())", {})
    laid_out(tmp_path, {f"{folder}/0.map": "c"})
    assert result(code) == (2, "a")


def test_an_unread_file_keeps_its_place_in_a_listing_and_cannot_be_read_once_it_is_gone(tmp_path):
    levels = "sorted((HERE / 'levels').iterdir())"
    files = {"levels/1": "a", "levels/2": "b"}
    code = reader(tmp_path / "a", f"lambda n: (len({levels}), {levels}[n].read_text())", files)
    code.load("key", "code/main.py:f")()(0)
    shutil.rmtree(tmp_path / "a")
    level = (again := reopened(code)).load("key", "code/main.py:f")()
    require_same_data(again.stored)
    assert level(0) == (2, "a")
    with pytest.raises(InputError, match=r"needs .*levels/2, which is missing"):
        level(1)


def test_data_that_changes_while_the_run_reads_it_is_refused(tmp_path):
    code = reader(tmp_path, "(HERE / 'a.txt').read_text()", {"a.txt": "1"})
    time.sleep(0.05)  # A file's time may follow a clock that ticks only each 0.01 s.
    laid_out(tmp_path, {"a.txt": "2"})
    with pytest.raises(InputError, match=r"a\.txt has changed"):
        code.load("key", "code/main.py:f")()
    assert result(code) == "1"


def test_a_file_that_the_tasks_own_program_rewrites_is_no_data(tmp_path):
    rewrite = "subprocess.run(['cp', HERE / 'next', HERE / 'now.txt'])"
    expression = f"[(HERE / 'now.txt').read_text(), __import__('time').sleep(0.05), {rewrite}][0]"
    code = reader(tmp_path, expression, {"now.txt": "1", "next": "2"})
    assert code.load("key", "code/main.py:f")() == result(code) == "2"


def test_an_import_that_never_ran_is_not_copied_and_its_edit_is_refused_once_it_would(tmp_path):
    files = {"helper.py": "VALUE = 1", "main.py": "def f():\n    import helper\n    return helper.VALUE"}
    code, _ = adopted(laid_out(tmp_path, files))
    assert list(code.stored["code"]["files"]) == ["main.py"] and result(code) == 1
    laid_out(tmp_path, {"helper.py": "VALUE = 2"})
    require_same_data(code.stored)
    assert list(edited_files(code.stored)) == ["code/helper.py"]
    with pytest.raises(InputError, match=r"helper\.py has changed"):
        result(code)


def test_outputs_and_hidden_files_are_not_kept(tmp_path, caplog):
    expression = "(HERE / 'log.txt').write_text((HERE / 'log.txt').read_text() + (HERE / '.env').read_text())"
    code = reader(tmp_path, expression, {"log.txt": "a", ".env": "b"})
    assert list(fingerprints(code.stored["code"])) == ["main.py"]
    result(code)
    assert (tmp_path / "log.txt").read_text() == "abb" and "edit" not in caplog.text


def test_what_the_stored_code_writes_beside_itself_stays(tmp_path):
    write = "[(HERE / 'out').mkdir(exist_ok=True), subprocess.run(['cp', __file__, HERE / 'out' / 'new'])]"
    code = reader(tmp_path, f"({write}, HERE)", {})
    shutil.rmtree(tmp_path / "out")
    laid_out(tmp_path, {"main.py": "# edited"})
    _, scratch = result(code)
    assert "subprocess" in (tmp_path / "out/new").read_text() and not scratch.exists()


@pytest.mark.parametrize("place", ["taken", "gone"])
def test_a_written_file_without_a_place_is_kept_once_elsewhere(tmp_path, stranger, caplog, place):
    stranger()
    code = reader(project := tmp_path / "project", "((HERE / 'new.csv').write_text('stored'), HERE)", {})
    laid_out(project, {"main.py": "# edited", "new.csv": "newer"})
    if place == "gone":
        shutil.rmtree(project)
    assert not any(result(code)[1].exists() for _ in range(2))
    (kept,) = project.glob("new.csv.*") if place == "taken" else record_path().parent.rglob("new.csv")
    assert kept.read_text() == "stored" and str(kept) in caplog.text
    assert place == "gone" or (project / "new.csv").read_text() == "newer"


def test_past_the_most_copies_each_file_still_has_its_checksum(tmp_path, monkeypatch):
    monkeypatch.setattr(project_module, "MAX_DATA_FILES", 2)
    code = reader(tmp_path, "[(HERE / str(n)).read_text() for n in range(4)]", dict.fromkeys("0123", "a"))
    assert list(code.stored["code"]["data"]) == ["0", "1"]
    assert list(code.stored["code"]["checksums"]) == [str(tmp_path / name) for name in "23"]


def test_another_process_hands_on_what_it_has_read(tmp_path):
    code, _ = adopted(laid_out(tmp_path, {"main.py": "f = lambda: open(__file__[:-2] + 'txt').read()"}))
    laid_out(tmp_path, {"main.txt": "1"})
    worker = reopened(code)
    worker.load("key", "code/main.py:f")()
    code.merge(json.loads(json.dumps(worker.additions())))
    assert code.stored == worker.stored and code.stored["code"]["data"] and worker.additions() is None


def test_the_modules_of_finished_runs_are_freed(tmp_path, monkeypatch):
    """Each array counts as 32 MB of the process, whose real size depends on what earlier tests have freed."""
    project(tmp_path, main="import numpy\nBIG = numpy.ones(1)\ndef f():\n    return BIG")
    arrays = []

    def alive():
        return sum(array() is not None for array in arrays)

    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=32_000_000 * alive()))
    monkeypatch.setattr(importer, "psutil", SimpleNamespace(Process=lambda: process))
    monkeypatch.setattr(importer, "_smallest_size", 0)
    gc.disable()
    try:
        for _ in range(12):
            code = UserCode()
            arrays.append(weakref.ref(code.load("key", code.adopt("key", f"{tmp_path}/main.py:f"))()))
    finally:
        gc.enable()
    assert alive() <= 5


def test_a_copy_from_before_data_was_stored_finds_it_beside_the_original(tmp_path):
    code = reader(tmp_path, "(HERE / 'a.txt').read_text()", {"a.txt": "1"})
    code.stored["code"]["data"].clear()
    laid_out(tmp_path, {"main.py": "# edited"})
    assert result(code) == "1"


@pytest.mark.parametrize("module", ["helper", "rlrun_user_elsewhere_7.helper"])
def test_a_pickle_from_another_process_finds_its_class(tmp_path, module):
    main = "import pickle, helper\nf = lambda name: pickle.loads(f'c{name}\\nThing\\n.'.encode())"
    code, f = adopted(project(tmp_path, main=main, helper="class Thing: pass"))
    assert f(module) is code.load("key", "code/helper.py:Thing")


def test_an_entry_point_counts_as_an_import(tmp_path):
    code, _ = adopted(project(tmp_path, main="f = lambda: 'lib.task:Task'", lib__task=""))
    project(tmp_path, lib__task="# edited")
    assert list(edited_files(code.stored)) == ["code/lib/task.py"]
