"""The pipeline's steps in one process, with no git or DVC."""

import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from docstrata.api.classifier import Classifier, checked_texts, is_missing
from docstrata.config.resolve import FILE_KEYS, resolve
from docstrata.config.sections import Settings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.corpus.tables import DocumentSource
from docstrata.corpus.tables.decoding import without_surrogates
from docstrata.corpus.tables.numbers import MOST_WHOLE_RATINGS
from docstrata.stack.folder import METRICS, REPORT, SOURCE, read_model, require_replaceable, write_model
from docstrata.stack.stack import Stack
from docstrata.steps import download
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner, reads_a_stream, require_writable
from docstrata.system.errors import UserError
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
    with _cache_beside(out, settings) as cache, open_runner(settings, cache) as runner:
        work = runner.work
        runner.run("train")
        scores, extras = {}, {SOURCE: work.root / SOURCE}
        digest = work.planned("download").get("sha256", {}).get("data.path")
        write_json(extras[SOURCE], {"file": Path(settings.data.path or "").name, "sha256": digest})
        if Parts(work).rows(TEST).any():
            runner.run("evaluate")
            scores = scores_from_json(read_json(work.metrics / "scores.json"))
            extras |= {REPORT: work.data / "report.html", METRICS: work.metrics / "test.json"}
        write_model(read_model(work.model, device), out, extras)
        if mlflow:
            _log_run(work)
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
            write_model(model, work.model)
            _log_run(work)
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


def _log_run(work: Workspace) -> None:
    """A model is not lost because MLflow fails."""
    from docstrata.steps.workflow import tracking

    try:
        with tracking.failing_in_one_line():
            log.info("`docstrata ui` shows this as MLflow run %s.", tracking.complete_run(work))
    except tracking.StoreError as error:
        log.warning("%s, so this run is not logged", error)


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


@contextmanager
def _cache_beside(out: Path, settings: Settings) -> Iterator[StepCache | None]:
    """The finished steps of a run that stops stay here, until a run to the same `out` succeeds."""
    folder = out.resolve().parent / f".{out.resolve().name}.docstrata-state"
    if reads_a_stream(settings) or (folder.parent.exists() and not os.access(folder.parent, os.W_OK)):
        yield None
        return
    cache, succeeded = StepCache(folder), False
    try:
        held = FileLock(folder / "train.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another run is training into {out}; wait for it, or choose another folder"
        ) from None
    try:
        with held:
            yield cache
        succeeded = True
    finally:
        if succeeded or cache.is_empty():
            shutil.rmtree(folder, ignore_errors=True)
        else:
            log.info("The finished steps are kept in %s for the next try. You can delete it.", folder)
