import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from docstrata.api.training import train_on_file
from docstrata.config.resolve import resolve
from docstrata.steps import download, evaluate, train
from docstrata.steps.workflow import graph
from docstrata.steps.workflow.cache import RECORD, StepCache, _versions, step_key
from docstrata.steps.workflow.graph import Stage, code_hash, stages, steps_for
from docstrata.steps.workflow.runner import open_runner
from tests.corpora import QUICK, reviews, write_csv

TINY = {"data.name": "file", "model.name": "han", **QUICK, "train.epochs": 1, "report.mistakes": 0}


@pytest.fixture
def file(tmp_path):
    return write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(40), strict=True))


@pytest.fixture
def downloads(monkeypatch):
    """The workspaces in which `download` really ran."""
    calls, real = [], download.run

    def run(work):
        calls.append(work)
        time.sleep(0.1)
        real(work)

    monkeypatch.setattr(download, "run", run)
    return calls


def fetch(file, cache):
    with open_runner(resolve(TINY | {"data.path": str(file)}), cache) as runner:
        runner.run("download")
        documents = runner.work.table("documents")
        return documents.read_bytes(), documents.stat().st_nlink, cache.entry(runner.work, "download")


def test_the_order_comes_from_the_declared_files(monkeypatch):
    assert set(steps_for("embed")) == {"download", "split", "tokenize", "budget", "vocab", "embed"}
    declared = {
        "last": Stage(("data/folder/file", "data/a"), ("data/z",), ""),
        "unneeded": Stage(("data/a",), ("data/b",), ""),
        "middle": Stage(("data/a",), ("data/folder",), ""),
        "first": Stage((), ("data/a",), ""),
    }
    monkeypatch.setattr(graph, "stages", lambda: declared)
    assert steps_for("last") == ["first", "middle", "last"]


def test_the_key_follows_settings_files_options_and_code(file, tmp_path, monkeypatch):
    def key(options=None, **chosen):
        with open_runner(resolve(TINY | {"data.path": str(file)} | chosen), StepCache(tmp_path / "c")) as run:
            return step_key(run.work, "download", options)

    keys = [key(), key(**{"data.seed": 1}), key({"report": False})]
    assert key(**{"train.seed": 1}) == keys[0]
    file.write_text(file.read_text().replace("soup", "stew"))
    keys.append(key())
    monkeypatch.setitem(stages(), "download", replace(stages()["download"], code="edited"))
    keys.append(key())
    monkeypatch.setitem(_versions(), "spacy", "0.1")
    assert len({*keys, key()}) == 6


def test_code_is_hashed_without_its_compiled_files(tmp_path):
    (tmp_path / "step.py").write_text("a = 1")
    before = code_hash([tmp_path])
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/step.pyc").write_text("compiled")
    assert code_hash([tmp_path]) == before
    (tmp_path / "step.py").write_text("a = 2")
    assert code_hash([tmp_path]) != before


@pytest.mark.parametrize("victim", ["data/documents.parquet", RECORD])
def test_an_entry_is_linked_until_it_is_damaged(file, tmp_path, downloads, victim):
    cache = StepCache(tmp_path / "cache")
    content, links, entry = fetch(file, cache)
    assert fetch(file, cache)[:2] == (content, 2) and links == 2 and len(downloads) == 1
    (entry / victim).write_bytes((entry / victim).read_bytes()[:-9])
    assert fetch(file, cache)[0] == content and len(downloads) == 2


def test_files_are_copied_where_links_fail(file, tmp_path, downloads, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no links here")

    monkeypatch.setattr(os, "link", refuse)
    first, second = (fetch(file, StepCache(tmp_path / "cache")) for _ in range(2))
    assert first == second and first[1] == 1 and len(downloads) == 1


def test_two_at_once_do_the_work_once(file, tmp_path, downloads):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: fetch(file, StepCache(tmp_path / "cache"))[0], range(2))
    assert first == second and len(downloads) == 1


def test_train_goes_on_where_it_stopped_and_clears_up(file, tmp_path, downloads, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    settings = resolve(TINY | {"data.path": str(file)})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(evaluate, "run", stop)
        train_on_file(settings, tmp_path / "model")
    monkeypatch.setattr(train, "run", lambda work: pytest.fail("trained twice"))
    assert train_on_file(settings, tmp_path / "model")["han"].documents == 8
    assert len(downloads) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"reviews.csv", "model", "model-mistakes.html"}


def test_train_reads_standard_input(file, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    train_on_file(resolve(TINY | {"data.path": "-", "split.test": 0}), tmp_path / "model")
    assert (tmp_path / "model/model.json").exists()
