"""The pipeline's steps in one process, with no git or DVC."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.classifier import Classifier, checked_texts, is_missing
from docstrata.config.resolve import FILE_KEYS, resolve
from docstrata.config.sections import Settings
from docstrata.errors import UserError
from docstrata.evaluation.scores import Scores
from docstrata.evaluation.summary import scores_from_json
from docstrata.model_folder import METRICS, REPORT, read_model, require_replaceable, write_model
from docstrata.runtime import choose_device
from docstrata.schemas import TEST
from docstrata.steps import download, embed, parse, plan, split, tokenize, train, vocab
from docstrata.steps.parts import Parts
from docstrata.storage import read_json
from docstrata.workspace import Workspace


def train_on_file(settings: Settings, out: Path) -> dict[str, Scores]:
    """Write a model folder with its report, and return the test scores of the model and the baselines."""
    from docstrata.steps import baseline, evaluate  # these bring matplotlib and scikit-learn

    device = choose_device()
    require_replaceable(out)
    if settings.data.path and out.resolve().is_relative_to(Path(settings.data.path).resolve()):
        raise UserError(
            f"{out} is inside the documents' folder, where it would pass for a class; choose another"
        )
    # Find out now, not after training, whether the model can be written there.
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"cannot write {out}, since {nearest} is not a writable folder; choose another")
    with _workspace(settings) as work:
        download.run(work)
        _fit(work)
        scores, extras = {}, {}
        if Parts(work).rows(TEST).any():
            baseline.run(work)
            evaluate.run(work)
            scores = scores_from_json(read_json(work.metrics / "scores.json"))
            extras = {REPORT: work.data / "report.html", METRICS: work.metrics / "test.json"}
        write_model(read_model(work.model, device), out, extras)
    return scores


def train_on_texts(texts: Iterable[str], labels: Iterable[Any], chosen: Mapping[str, Any]) -> Classifier:
    """Hold out validation documents, but no test set: the caller scores the model."""
    chosen = {key: _plain(value) for key, value in chosen.items()}
    if for_files := [key for key in chosen if key in ("data.name", *FILE_KEYS)]:
        raise UserError(
            f"{for_files[0]} is for reading a file, which `docstrata train` does; leave it out here"
        )
    settings = resolve({"data.name": "file", "data.path": "-", "split.test": 0, **chosen})
    # Arrow cannot hold half an emoji.
    texts = [text.encode(errors="replace").decode() for text in checked_texts(texts)]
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
    with _workspace(settings) as work:
        download.store(work, [pa.table(columns)])
        _fit(work)
        model = read_model(work.model, choose_device())
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "str"
    if kind in ("int", "float", "bool"):
        model.description.label_type = kind  # type: ignore[assignment]
    return Classifier(model)


def checked_labels(labels: Iterable[Any]) -> list[Any]:
    """Plain Python values, with None for a missing one."""
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if hasattr(labels, "columns") or any(
        isinstance(each, list | tuple | set | dict | np.ndarray) for each in values
    ):
        raise UserError("labels must be a list or a series, with one string or number for each text")
    return [None if is_missing(value) else _plain(value) for value in values]


def _plain(value: Any) -> Any:
    """numpy's scalars and paths, as the types that YAML would give."""
    return value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value


@contextmanager
def _workspace(settings: Settings) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="docstrata-") as folder:
        work = Workspace(Path(folder), Path.cwd())
        plan.run(work, settings, track_files=False)
        yield work


def _fit(work: Workspace) -> None:
    for step in (split, tokenize, vocab, embed, parse, train):
        step.run(work)
