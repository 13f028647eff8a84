"""The pipeline's steps in one process, with no git or DVC."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from docstrata.api.classifier import Classifier
from docstrata.api.texts import checked_texts, is_missing
from docstrata.config.resolve import FILE_KEYS, resolve
from docstrata.config.sections import Settings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.corpus.tables import DocumentSource
from docstrata.corpus.tables.decoding import without_surrogates
from docstrata.corpus.tables.numbers import MOST_WHOLE_RATINGS
from docstrata.stack.explain.private_page import copy_page_beside
from docstrata.stack.folder import METRICS, REPORT, SOURCE, read_model, require_replaceable, write_model
from docstrata.stack.stack import Stack
from docstrata.steps import download
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner, reads_a_stream, require_writable
from docstrata.steps.workflow.tracking import log_for_caller
from docstrata.system.errors import UserError
from docstrata.system.privacy import FILE_MODE
from docstrata.system.runtime import choose_device
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, write_json
from docstrata.targets.base import LABEL_TYPES
from docstrata.targets.evaluation.scores import BaseScores
from docstrata.targets.evaluation.summary import scores_from_json

log = logging.getLogger(__name__)


def train_on_file(settings: Settings, out: Path, mlflow: bool = False) -> dict[str, BaseScores]:
    """Write a model folder with its report, and return the test scores of the model and the baselines."""
    device = choose_device()
    require_replaceable(out)
    require_writable(out, settings)
    with (
        _cache_beside(out, settings) as cache,
        open_runner(settings, cache, _beside(out, "vectors")) as runner,
    ):
        runner.run("train")
        is_tested = Parts(runner.work).rows(TEST).any()
        if is_tested:
            runner.run("evaluate")
        runner.with_room(partial(_write_source, settings))
        if cache is not None and not cache.is_usable:
            cache.clear()  # it cannot resume this run, and the model may need its room

        work = runner.work
        scores = {}
        extras = {SOURCE: work.root / SOURCE}
        if is_tested:
            scores = scores_from_json(read_json(work.metrics / "scores.json"))
            extras[REPORT] = work.data / "report.html"
            extras[METRICS] = work.metrics / "test.json"
        write_model(read_model(work.model, device), out, extras)
        copy_page_beside(work.mistakes, out)
        if mlflow:
            log_for_caller(work)
    return scores


def train_on_texts(
    texts: Iterable[str],
    labels: Iterable[Any],
    chosen: Mapping[str, Any],
    groups: Iterable[Any] | None = None,
    mlflow: bool = False,
) -> Classifier:
    """Hold out validation documents, but no test set: the caller scores the model."""
    with trained(*as_table(texts, labels, chosen, groups)) as (work, model):
        if mlflow:
            _log_model(model, work)
    return Classifier(model)


@contextmanager
def trained(
    tables: Iterable[pa.Table],
    chosen: Mapping[str, Any],
    label_type: Any = "str",
    source: DocumentSource | None = None,
) -> Iterator[tuple[Workspace, Stack]]:
    """A model of documents that need no file, and its workspace, which lasts as long as the block."""
    with open_runner(resolve({"data.name": "file", "data.path": "-", "split.test": 0, **chosen})) as runner:
        download.store(runner.work, tables, source=source)
        runner.finished.add("download")
        runner.run("train")
        model = read_model(runner.work.model, choose_device())
        model.description.label_type = label_type
        yield runner.work, model


def as_table(
    texts: Iterable[str], labels: Iterable[Any], chosen: Mapping[str, Any], groups: Iterable[Any] | None
) -> tuple[list[pa.Table], dict[str, Any], str]:
    """Python's arguments, checked, as `trained` takes them. A document's id is its index."""
    chosen = {key: _plain(value) for key, value in chosen.items()}
    if for_files := [key for key in chosen if key in ("data.name", *FILE_KEYS)]:
        raise UserError(
            f"{for_files[0]} is for reading a file, which `docstrata train` does; leave it out here"
        )
    texts, labels = list(map(without_surrogates, checked_texts(texts))), checked_labels(labels)
    values = [each for label in labels for each in (label if isinstance(label, list) else [label])]
    kinds = {type(value).__name__ for value in values if value is not None}
    chosen["data.target"] = chosen.get("data.target") or _target(labels, kinds)
    if len(texts) != len(labels):
        raise UserError(
            f"there are {len(texts):,} texts but {len(labels):,} labels; give a label, or None, for each"
        )
    columns = {
        "id": pa.array(map(str, range(len(texts))), pa.string()),
        "text": pa.array(texts, pa.large_string()),
        "label": pa.array(map(_spelling, labels), pa.string()),
    }
    if groups is not None:
        if isinstance(groups, str) or not np.iterable(groups):
            raise UserError("groups must be a list or a series, with one value for each text")
        names = [None if is_missing(group) else str(group) for group in groups]
        if len(names) != len(texts):
            raise UserError(
                f"there are {len(texts):,} texts but {len(names):,} groups; give a group, or None, for each"
            )
        columns["group"] = pa.array(names, pa.string())
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "str"
    return [pa.table(columns)], chosen, kind if kind in LABEL_TYPES else "str"


def _log_model(model: Stack, work: Workspace) -> None:
    """The folder is written again, since only `model` knows the labels' Python type."""
    try:
        write_model(model, work.model)
    except (OSError, UserError) as error:
        log.warning("%s, so this run is not logged", error)
    else:
        log_for_caller(work)


def _write_source(settings: Settings, work: Workspace) -> None:
    digest = work.planned("download").get("sha256", {}).get("data.path")
    write_json(work.root / SOURCE, {"file": Path(settings.data.path or "").name, "sha256": digest})


def checked_labels(labels: Iterable[Any]) -> list[Any]:
    """Plain Python values or lists of them, with None for a missing one."""
    problem = "labels must be a list or a series, with one string, number or list of labels for each text"
    if hasattr(labels, "columns") or isinstance(labels, str | bytes | Mapping) or not np.iterable(labels):
        raise UserError(problem)
    if getattr(labels, "ndim", 1) > 1:
        raise UserError(f"{problem}; DocstrataMultiLabelClassifier takes a matrix of zeros and ones")

    def checked(value: Any, may_nest: bool = True) -> Any:
        if isinstance(value, str | bytes) or not np.iterable(value):
            return None if is_missing(value) else _plain(value)
        if isinstance(value, Mapping) or not may_nest:
            raise UserError(problem)
        return [label for each in value if (label := checked(each, False)) is not None]

    values = labels.to_pylist() if hasattr(labels, "to_pylist") else labels
    return list(map(checked, values.tolist() if hasattr(values, "tolist") else values))


def _target(labels: list[Any], kinds: set[str]) -> str:
    """Python has types, so only floats are in doubt: they may be ratings."""
    if any(isinstance(label, list) for label in labels):
        return "labels"
    if kinds == {"int"} and len(set(labels)) > MOST_WHOLE_RATINGS:
        log.warning("integers are read as classes; if they are scores, give them as floats")
    return "auto" if kinds - {"int"} == {"float"} else "label"


def _spelling(label: Any) -> str | None:
    if isinstance(label, list):
        return json.dumps(list(map(str, label)))
    return None if label is None else str(label)


def _plain(value: Any) -> Any:
    """numpy's scalars and paths, as the types that YAML would give."""
    return value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value


def _beside(out: Path, kind: str) -> Path:
    """Return the hidden folder beside the model's that holds one of its caches."""
    out = out.resolve()
    return out.parent / f".{out.name}.docstrata-{kind}"


@contextmanager
def _cache_beside(out: Path, settings: Settings) -> Iterator[StepCache | None]:
    """The finished steps of a run that stops stay here, until a run to the same `out` succeeds."""
    if reads_a_stream(settings):
        yield None
        return
    cache = StepCache(_beside(out, "state"))
    lock = FileLock(cache.folder / "train.lock", mode=FILE_MODE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another run is training into {out}; wait for it, or choose another folder"
        ) from None
    except OSError as error:
        cache.give_up(error)
    has_succeeded = False
    try:
        yield cache
        has_succeeded = True
    finally:
        lock.release()
        if has_succeeded or cache.is_empty():
            shutil.rmtree(cache.folder, ignore_errors=True)
        else:
            log.info("The finished steps are kept in %s for the next try. You can delete it.", cache.folder)
