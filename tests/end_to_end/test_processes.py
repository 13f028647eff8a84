"""What docstrata does to its own processes, and does not do to its caller's."""

import os
import platform
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.corpora import QUICK, reviews, write_csv
from tests.end_to_end.processes import heed_ctrl_c


def python(folder, script, *arguments, **environment):
    """A script with no __main__ guard."""
    (folder / "script.py").write_text(script)
    command = [sys.executable, folder / "script.py", *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=200)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().split()


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda sign: sign.name)
def test_workers_end_with_predict(sign, model_folder, tmp_path):
    file = write_csv(tmp_path / "new.csv", ["text"], zip(reviews(200)[0] * 1000))
    script = (
        "from docstrata import cli; from docstrata.api import bulk; bulk.CHARACTERS_ALONE = 0; cli.main()"
    )
    with psutil.Popen(
        [sys.executable, "-c", script, "predict", model_folder, file, "--out", tmp_path / "out.csv"],
        env=os.environ | {"DOCSTRATA_WORKERS": "2"},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        try:
            while not any(each.stat().st_size for each in tmp_path.glob(".*.partial")):
                with pytest.raises(subprocess.TimeoutExpired):
                    process.communicate(timeout=0.1)
            assert len(process.children()) >= 2
            (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)
            errors = process.communicate(timeout=30)[1]  # until no worker holds the pipe open
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert b"Traceback" not in errors
    if sign != signal.SIGKILL:
        assert (process.returncode, list(tmp_path.iterdir())) == (128 + sign, [file])


def test_ctrl_c_does_not_reach_a_worker_that_is_still_starting(tmp_path):
    """Python runs sitecustomize before any of our code."""
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\nif 'LokyProcess' in str(sys.orig_argv): signal.raise_signal(signal.SIGINT)"
    )
    script = "from docstrata.system import parallel; print(*parallel.map_shards(sorted, ['ba'], None, None))"
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"DOCSTRATA_WORKERS": "2", "PYTHONPATH": paths}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, preexec_fn=heed_ctrl_c
    )
    assert (done.stdout, done.stderr) == (b"['a', 'b']\n", b"")


def test_a_worker_gets_its_function_once_and_a_share_of_the_threads(tmp_path, monkeypatch):
    script = """
import os, pyarrow as pa
from docstrata import UserError
from docstrata.system.parallel import map_shards

def count(shard, seen=[], model=bytes(1_000_000)):
    seen.append(shard)
    return pa.table({"index": shard[0], "seen": [len(seen)], "threads": [os.environ["OMP_NUM_THREADS"]]})

shards = [pa.table({"index": [index]}) for index in range(100)]
results = pa.concat_tables(map_shards(count, shards, None, None)).to_pydict()
assert results["index"] == list(range(100)) and results["seen"].count(1) <= 2
print(*set(results["threads"]))
try:
    list(map_shards(lambda shard: os._exit(1), shards, None, None))
except UserError as error:
    print(error)
"""
    monkeypatch.delenv("OMP_NUM_THREADS")
    threads, *error = python(tmp_path, script, DOCSTRATA_WORKERS="2")
    assert int(threads) <= max(os.cpu_count() // 2, 1) and "DOCSTRATA_WORKERS" in error


def test_a_forked_pool_predicts(model_folder, tmp_path):
    script = """
import multiprocessing, sys, docstrata, torch, pyarrow as pa
from docstrata.system.parallel import map_shards

model, texts = docstrata.load(sys.argv[1]), ["The room was lovely. " * 50] * 50
expected = model.predict(texts)
torch.ones(1_000_000).exp()  # a small model may leave torch's threads unstarted

def predict(_):
    torch.ones(1_000_000).exp()
    assert list(map_shards(lambda shard: shard, [pa.table({})], None, None))
    return model.predict(texts)

with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(predict, range(2)).get(60) == [expected] * 2
print(torch.get_num_threads())
"""
    assert python(tmp_path, script, model_folder, OMP_NUM_THREADS="2", DOCSTRATA_WORKERS="2") == ["2"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_only_a_command_changes_malloc(tmp_path):
    script = f"""
import sys, docstrata
from docstrata.system.console import command_line
from docstrata.system.runtime import reuse_freed_memory

calls = []
sys.addaudithook(lambda event, given: event == "ctypes.dlsym" and calls.append(given[1]))
docstrata.train(*{reviews(40)}, model="han", settings={QUICK})
print("mallopt" in calls)
with command_line():
    reuse_freed_memory()
print("mallopt" in calls)
"""
    assert python(tmp_path, script) == ["False", "True"]


def test_a_windows_code_page_gets_escapes(tmp_path):
    file = write_csv(
        tmp_path / "a.csv", ["text", "label"], zip(reviews(40)[0], ["好", "坏"] * 20, strict=True)
    )
    script = "from docstrata.cli import main; main()"
    assert r"\u597d" in "".join(python(tmp_path, script, "inspect", file, PYTHONIOENCODING="cp1252"))


def test_the_version_needs_no_large_import(tmp_path):
    script = """
import atexit, sys, docstrata.cli
atexit.register(lambda: print(docstrata.__version__, *{"torch", "pyarrow", "numpy"} & set(sys.modules)))
docstrata.cli.main()
"""
    assert python(tmp_path, script, "--version") == ["docstrata", "0.3.0", "0.3.0"]
