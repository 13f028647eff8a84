"""The pipeline's steps in one process, with no git or DVC."""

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
from docstrata.corpus.parts import Parts
from docstrata.corpus.tables.decoding import without_surrogates
from docstrata.engine.cache import StepCache
from docstrata.engine.runner import open_runner, reads_a_stream, require_writable
from docstrata.evaluation.scores import Scores
from docstrata.evaluation.summary import scores_from_json
from docstrata.stack.folder import METRICS, REPORT, SOURCE, read_model, require_replaceable, write_model
from docstrata.steps import download
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, write_json

log = logging.getLogger(__name__)


def train_on_file(settings: Settings, out: Path) -> dict[str, Scores]:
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
    return scores


def train_on_texts(
    texts: Iterable[str],
    labels: Iterable[Any],
    chosen: Mapping[str, Any],
    groups: Iterable[Any] | None = None,
) -> Classifier:
    """Hold out validation documents, but no test set: the caller scores the model."""
    chosen = {key: _plain(value) for key, value in chosen.items()}
    if for_files := [key for key in chosen if key in ("data.name", *FILE_KEYS)]:
        raise UserError(
            f"{for_files[0]} is for reading a file, which `docstrata train` does; leave it out here"
        )
    settings = resolve({"data.name": "file", "data.path": "-", "split.test": 0, **chosen})
    texts = list(map(without_surrogates, checked_texts(texts)))
    labels = checked_labels(labels)
    if len(texts) != len(labels):
        raise UserError(
            f"there are {len(texts):,} texts but {len(labels):,} labels; give a label, or None, for each"
        )
    kinds = {type(label).__name__ for label in labels if label is not None}
    columns = {
        "id": pa.array(map(str, range(len(texts))), pa.string()),
        "text": pa.array(texts, pa.large_string()),
        "label": pa.array([None if label is None else str(label) for label in labels], pa.string()),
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
    with open_runner(settings) as runner:
        download.store(runner.work, [pa.table(columns)])
        runner.finished.add("download")
        runner.run("train")
        model = read_model(runner.work.model, choose_device())
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "str"
    if kind in ("int", "float", "bool"):
        model.description.label_type = kind  # type: ignore[assignment]
    return Classifier(model)


def checked_labels(labels: Iterable[Any]) -> list[Any]:
    """Plain Python values, with None for a missing one."""
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    is_nested = any(isinstance(each, list | tuple | set | dict | np.ndarray) for each in values)
    if is_nested or hasattr(labels, "columns"):
        raise UserError("labels must be a list or a series, with one string or number for each text")
    return [None if is_missing(value) else _plain(value) for value in values]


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
