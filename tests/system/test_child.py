"""Each way in which a real child process can end."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from docstrata.system.child import Ending, Outcome, call_in_child
from tests import faults
from tests.programs import python_command


def test_the_answer_is_not_mixed_with_what_is_printed():
    assert call_in_child(faults.print_and_add, [2, 3], 60) == Outcome(Ending.RETURNED, 5)


@pytest.mark.parametrize(
    ("function", "ending", "cause"),
    [
        (faults.segfault, Ending.CRASHED, "SIGSEGV"),
        (faults.abort, Ending.CRASHED, "SIGABRT"),
        (faults.get_killed, Ending.KILLED, "SIGKILL"),
        (faults.raise_error, Ending.RAISED, "RuntimeError: no compiler"),
        (faults.exit_early, Ending.RAISED, "status 3: no driver"),
    ],
)
def test_a_failure_is_only_an_answer(function, ending, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = call_in_child(function, [], 60)
    assert outcome.ending == ending and cause in outcome.value
    assert list(tmp_path.iterdir()) == []


def test_a_child_that_hangs_is_ended():
    before = psutil.Process().children()
    assert call_in_child(faults.hang, [], 1).ending == Ending.HUNG
    assert psutil.Process().children() == before


def test_a_child_that_cannot_start(monkeypatch):
    monkeypatch.setattr(sys, "executable", os.devnull)
    assert call_in_child(faults.print_and_add, [2, 3], 60).ending == Ending.RAISED


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    program = (
        "import sys; from docstrata.system.child import call_in_child; from tests import faults; "
        "call_in_child(faults.hang, sys.argv[1:], 600)"
    )
    started = tmp_path / "started"
    with subprocess.Popen(python_command(program, started), cwd=faults.ROOT) as parent:
        while not started.exists():
            assert parent.poll() is None
            time.sleep(0.05)
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + 60
    while faults.is_alive(child):
        assert time.monotonic() < deadline
        time.sleep(0.05)
