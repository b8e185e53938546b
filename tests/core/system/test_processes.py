"""No process outlives the one that it was started for, however it detaches and however that one ends."""

import subprocess
import sys

import psutil
import pytest
from search_kit import is_gone
from sweep_kit import wait_until

from rlrun.core.system.processes import ProcessTree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the reaper")

DETACH = """
import os, resource, subprocess, time
while f"RLRUN_TAG_{resource.getrlimit(10)[0]}" not in os.environ:  # The parent sets it just after the start.
    time.sleep(0.001)
def say(pid, label=b""):  # One write a line, since several processes share the pipe.
    os.write(1, b"%s%d\\n" % (label, pid))
say(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
say(subprocess.Popen(["/bin/sleep", "60"], start_new_session=True, env={}).pid)
if not os.fork():
    os.setsid()
    if not os.fork():
        say(os.getpid())
        time.sleep(60)
    os._exit(0)
"""
OWNER = """
import subprocess, sys
from rlrun.core.system.processes import ProcessTree, ending_with_this_process
with ending_with_this_process(), ending_with_this_process():
    exec(sys.argv[1])
ProcessTree([sys.executable, "-S", "-c", sys.argv[1]], {})
say(subprocess.Popen(["sleep", "60"], start_new_session=True).pid, b"spared ")
sys.stdin.read()
"""


def test_a_tree_ends_with_all_that_it_has_started_and_spares_another():
    command = [sys.executable, "-S", "-c", DETACH]
    trees = [ProcessTree(command, {}, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = ([int(tree.root.stdout.readline()) for _ in range(3)] for tree in trees)
    for tree, own, others in zip(trees, (first, second), (second, []), strict=True):
        tree.close(10)
        tree.root.stdout.close()
        wait_until(lambda own=own: all(map(is_gone, own)))
        assert not any(map(is_gone, others))


@pytest.mark.parametrize("is_killed", [False, True])
def test_what_a_process_started_for_a_run_ends_with_it_and_nothing_else_does(is_killed):
    command = [sys.executable, "-c", OWNER, DETACH]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        lines = sorted(owner.stdout.readline() for _ in range(7))
        if is_killed:
            owner.kill()
    *started, spared = (int(line.split()[-1]) for line in lines)
    wait_until(lambda: all(map(is_gone, started)))
    assert not is_gone(spared)
    psutil.Process(spared).kill()
