"""Name the data that a run learned from, with its hash, in MLflow's column of data sets."""

import json
from pathlib import Path
from typing import Any

from docstrata.config.workspace import Workspace
from docstrata.corpus.tables.several import short_names
from docstrata.system.storage import content_hash

_LONGEST_DIGEST = 32  # hexadecimal digits; MLflow refuses a whole SHA-256


def log_data_sets(client: Any, run: str, work: Workspace) -> None:
    """Log each of the user's files, or else the documents as they were read. No text is sent."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    inputs = []
    for name, digest, path in _sources(work):
        if path is None:
            data_set = Dataset(name, digest[:_LONGEST_DIGEST], "code", json.dumps({"tags": {}}))
        else:
            data_set = Dataset(name, digest[:_LONGEST_DIGEST], "local", json.dumps({"uri": path}))
        inputs.append(DatasetInput(data_set, [InputTag("mlflow.data.context", "training")]))
    client.log_inputs(run, inputs)


def _sources(work: Workspace) -> list[tuple[str, str, str | None]]:
    """List each source's name, SHA-256 and path."""
    plan = work.planned("report")
    data = work.read_plan("report").data
    digests = plan.get("sha256", {}).get("data.path")
    if data.name != "file" or digests is None:  # a named data set, a stream or a program's own texts
        name = "texts" if data.name == "file" else data.name
        return [(name, content_hash(work.table("documents")), None)]
    if not isinstance(digests, list):
        digests = [digests]
    names = short_names([Path(path) for path in data.paths])
    return list(zip(names, digests, data.paths, strict=True))
