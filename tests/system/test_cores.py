"""A container's CPU quota, as the kernel shows it, in a mount namespace of the test's own."""

import os
import subprocess

import pytest

from tests.programs import in_namespaces, python_command

QUOTA_OF_ONE = 'mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max && "$@"'
REPORT = """
from threadpoolctl import threadpool_info
from docstrata.system.runtime import thread_count, worker_count

def report():
    import pyarrow, scipy.linalg, torch
    pools = [pool["num_threads"] for pool in threadpool_info()]
    print(worker_count(), thread_count(), torch.get_num_threads(), max(pools))
"""
IN_A_COMMAND = """
from docstrata.system.console import command_line
with command_line():
    report()
    import pyarrow
    print(pyarrow.cpu_count())
"""
IN_A_PROGRAM = """
import scipy.linalg, torch
from docstrata.system.cores import threads_within_quota
torch.set_num_threads(2)
with threads_within_quota():
    report()
print(torch.get_num_threads())
"""


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs more cores than the quota")
@pytest.mark.parametrize(
    ("code", "expected"),
    [(IN_A_COMMAND, "1 1 1 1 1"), (IN_A_PROGRAM, "1 1 1 1 2")],
    ids=["command", "program"],
)
def test_workers_and_threads_keep_to_the_quota(code, expected):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [*in_namespaces("mount"), "sh", "-c", QUOTA_OF_ONE, "sh", *python_command(REPORT + code)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout.split() == expected.split(), result.stderr
