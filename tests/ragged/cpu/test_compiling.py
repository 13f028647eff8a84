"""Where compiled kernels are kept, and the threads that they run on."""

import os
import runpy
import shutil
import subprocess
import sys
import threading

import numba
import pytest
import torch

from docstrata.ragged.cpu import compiler, threads
from docstrata.system.errors import UserError
from docstrata.system.runtime import LIBRARY
from tests.programs import python_command

KERNEL = """
from docstrata.ragged.cpu.compiler import Kernel, Values

@Kernel
def count(part: int, n_parts: int, out: Values) -> None:
    out[part] = part + 1
"""
POOLING = """
import sys, torch
from docstrata.ragged.backends import choose_backend
from docstrata.ragged.batch import Segments
backend = choose_backend(torch.device("cpu"))
assert "numba" not in sys.modules
print(backend.pool(torch.arange(4.0)[:, None], Segments.of_lengths([1, 3]), "mean").tolist())
"""
# Sums of small whole numbers are exact. The view shows a write past the end of a row.
PRODUCTS = """
import torch
from docstrata.ragged.cpu.products import add_products
from docstrata.ragged.cpu.simd import LANES
for width in range(1, 70):
    left, right = torch.randint(9, (width, 7)).float(), torch.randint(9, (7, width)).float()
    out = torch.ones(width, width + 1)
    add_products(out[:, :-1], left, right)
    assert torch.equal(out - 1, torch.nn.functional.pad(left @ right, (0, 1))), width
print(LANES)
"""


@pytest.fixture
def is_loaded(tmp_path, monkeypatch):
    """Runs a new copy of a kernel, and says whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "counting.py").write_text(KERNEL)

    def run():
        kernel, out = (
            runpy.run_path(str(tmp_path / "counting.py"), run_name=__name__)["count"],
            torch.zeros(3),
        )
        kernel(3, out)
        assert out.tolist() == [1, 2, 3]
        return bool(kernel.compiled.stats.cache_hits)

    return run


def test_a_kernel_is_cached_until_any_kernels_source_changes(is_loaded, monkeypatch):
    assert [is_loaded(), is_loaded()] == [False, True]
    monkeypatch.setattr(compiler, "_fingerprint", lambda: "edited")
    assert not is_loaded()


def test_a_damaged_cache_is_passed_over(is_loaded, tmp_path):
    is_loaded()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:100])
    assert not is_loaded()


def test_numbas_own_switch_gets_a_clear_error(is_loaded, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(UserError, match="DOCSTRATA_PATH"):
        is_loaded()


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    library = shutil.copytree(LIBRARY, tmp_path / "docstrata", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, whom permissions do not.
    for blocked in (library / "ragged/cpu/__pycache__", tmp_path / "home"):
        blocked.touch()
    env = {
        key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    run = subprocess.run(python_command(POOLING), env=env, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "[[0.0], [2.0]]\n", run.stderr
    assert run.stderr.count("NUMBA_CACHE_DIR") == 1


def test_products_are_right_on_a_cpu_with_narrow_registers(tmp_path):
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(python_command(PRODUCTS), env=env, capture_output=True, text=True)
    assert run.stdout == "8\n", run.stderr


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.skipif(sys.platform != "linux", reason="torch may have no OpenMP")
def test_parts_run_at_once_on_as_many_threads_as_torch_has(two_threads):
    meeting, seen = threading.Barrier(2, timeout=30), []

    def work(part):
        meeting.wait()
        seen.append((part, threading.get_ident()))

    threads.run_parts(work, 4)
    parts, idents = zip(*seen, strict=True)
    assert sorted(parts) == [0, 1, 2, 3] and len(set(idents)) == threads.part_count(10**12) == 2


def test_an_interrupt_in_a_part_reaches_the_caller(two_threads):
    def work(part):
        if part == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.run_parts(work, 2)
