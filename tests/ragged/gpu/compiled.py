"""The compiler's figures. They take another process, in which the interpreter is off."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

from docstrata.ragged import gpu

PACKAGE = Path(gpu.__file__).parent
# What a program may have. Ampere's and Ada's consumer cards allow less than sm_80 and sm_90 do.
SHARED_BYTES, TURING_SHARED_BYTES = 99 * 1024, 64 * 1024


def compile_kernels(sm, *widths):
    """A row for each branch of each kernel that this architecture launches."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": str(PACKAGE.parents[2])}
    command = [sys.executable, Path(__file__).with_name("registers.py"), "--brief", "--sm"]
    done = subprocess.run(
        [*command, *map(str, (sm, *widths))], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(done.stdout.splitlines()))


def kernel_names():
    """A kernel returns nothing and, unlike a helper, asks where it is in the grid."""
    source = "".join(file.read_text() for file in PACKAGE.glob("*.py"))
    functions = re.findall(r"@triton\.jit.*\ndef (\w+)\([^)]*\) -> None:((?:\n(?: .*)?)+)", source)
    return {name for name, body in functions if "program_id" in body}


def too_large(rows, sm):
    most = SHARED_BYTES if sm >= 80 else TURING_SHARED_BYTES
    return [row for row in rows if int(row["spilled_bytes"]) or int(row["shared_bytes"]) > most]
