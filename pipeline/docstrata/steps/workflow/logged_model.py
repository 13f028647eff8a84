"""A model folder as an MLflow model."""

import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow as pa

from docstrata.system.runtime import LIBRARY
from docstrata.system.storage import read_json
from docstrata.targets import TARGETS

_SERVING_NEEDS = (
    "charset-normalizer",
    "mlflow",
    "numpy",
    "py3langid",
    "pyarrow",
    "pydantic",
    "regex",
    "safetensors",
    "scipy",
    "spacy",
    "torch",
)
_TOKENIZERS = {"ja": "sudachipy sudachidict-core", "ko": "natto-py", "th": "pythainlp", "vi": "pyvi"}


def log_model(run: str, folder: Path) -> None:
    """As a model from code, so no pickle. It carries the library, which no package index has."""
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, Schema
    from mlflow.types.schema import Array

    described = read_json(folder / "model.json")
    optional = {"gensim": "paragraph_vector", "transformers": "transformer"}
    needs = [*_SERVING_NEEDS, *(name for name, key in optional.items() if described["model"].get(key))]
    needs += ["onnxruntime", "tokenizers"] * (described["model"].get("encoder", "none") != "none")
    if described["tokenize"].get("rules", 1) == 1:
        needs += _TOKENIZERS.get(described["tokenize"]["language"], "").split()
    # Either will do: 0 is the name that MLflow gives the column of a plain list.
    inputs = Schema([ColSpec("string", name, required=False) for name in (0, "text")])
    target = TARGETS[described.get("target", "label")](
        described["labels"], **described.get("target_state", {})
    )
    columns = pa.table(target.columns(np.empty((0, len(target.labels))))).schema.append(
        pa.field("note", "string")
    )
    kinds = {pa.string(): "string", pa.float64(): "double", pa.list_(pa.string()): Array(DataType.string)}
    outputs = Schema([ColSpec(kinds[column.type], column.name) for column in columns])
    with mlflow.start_run(run), warnings.catch_warnings():
        # Given an example, MLflow would load and run the model to check it, at several seconds a run.
        warnings.filterwarnings("ignore", ".*input example was not provided")
        mlflow.pyfunc.log_model(
            name="model",
            python_model=str(LIBRARY / "api" / "serving.py"),
            artifacts={"model": str(folder)},
            code_paths=[str(LIBRARY)],
            signature=ModelSignature(inputs, outputs),
            pip_requirements=list(map(_pinned, needs)),
        )


def _pinned(package: str) -> str:
    # A model that came from DVC's cache may need what this machine lacks.
    with suppress(metadata.PackageNotFoundError):
        return f"{package}=={metadata.version(package).split('+')[0]}"
    return package
