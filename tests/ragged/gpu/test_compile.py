"""Every kernel compiles for sm_90. That takes another process, in which the interpreter is off."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

from docstrata.ragged import gpu

PACKAGE = Path(gpu.__file__).parent
# What Ampere's and Ada's consumer cards allow a program, which is less than sm_90 does.
SHARED_BYTES = 99 * 1024


def test_every_kernel_compiles_without_spills():
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": str(PACKAGE.parents[2])}
    command = [sys.executable, Path(__file__).with_name("registers.py"), "--brief", "50", "256"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader(done.stdout.splitlines()))

    # A kernel returns nothing and, unlike a helper, asks where it is in the grid.
    source = "".join(file.read_text() for file in PACKAGE.glob("*.py"))
    functions = re.findall(r"@triton\.jit.*\ndef (\w+)\([^)]*\) -> None:((?:\n(?: .*)?)+)", source)
    assert {row["kernel"] for row in rows} == {name for name, body in functions if "program_id" in body}
    assert [row for row in rows if int(row["spilled_bytes"]) or int(row["shared_bytes"]) > SHARED_BYTES] == []
