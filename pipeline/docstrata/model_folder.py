"""A trained model on disk: JSON, Parquet and safetensors, with a format version and checksums."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from docstrata.config.sections import ModelSettings, TokenizeSettings, VocabSettings
from docstrata.errors import UserError
from docstrata.models.network import Network
from docstrata.storage import content_hash, read_json, write_json
from docstrata.text.vocabulary import Vocabulary

FORMAT = 1
MANIFEST, WEIGHTS, VOCABULARY, PARSER = (
    "model.json",
    "weights.safetensors",
    "vocabulary.parquet",
    "parser.safetensors",
)
# Written beside a model by `docstrata train`. Prediction needs neither.
REPORT, METRICS = "report.html", "metrics.json"
_VERSION_KEY = "docstrata_format"


class Description(BaseModel):
    """All that prediction needs besides arrays."""

    labels: list[str]
    label_type: Literal["str", "int", "float", "bool"] = "str"  # of the labels given through Python
    temperature: float
    text_columns: list[str]
    label_column: str | None
    tokenize: TokenizeSettings
    trees: Literal["parsed", "chain", "flat", "none"]
    vocab: VocabSettings
    model: ModelSettings
    parser_credit: str | None


@dataclass
class TrainedModel:
    description: Description
    network: Network
    vocabulary: Vocabulary
    parser_weights: bytes | None


def write_model(model: TrainedModel, folder: Path, extras: Mapping[str, Path] | None = None) -> None:
    """An earlier model is replaced only once the new one is whole. Files that are not ours stay."""
    require_replaceable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        scratch = Path(name)
        state = {key: tensor.cpu().clone().contiguous() for key, tensor in model.network.state_dict().items()}
        (scratch / WEIGHTS).write_bytes(safetensors.torch.save(state))
        model.vocabulary.save(scratch / VOCABULARY)
        if model.parser_weights is not None:
            (scratch / PARSER).write_bytes(model.parser_weights)
        checksums = {file.name: content_hash(file) for file in sorted(scratch.iterdir())}
        write_json(
            scratch / MANIFEST, {_VERSION_KEY: FORMAT, **model.description.model_dump(), "sha256": checksums}
        )
        for extra, source in (extras or {}).items():
            (scratch / extra).write_bytes(source.read_bytes())
        # A report is stale beside another model, but not beside the one that it describes.
        same = (folder / MANIFEST).exists() and read_json(folder / MANIFEST).get("sha256") == checksums
        for file in (MANIFEST, WEIGHTS, VOCABULARY, PARSER, REPORT, METRICS):
            if (scratch / file).exists():
                (scratch / file).replace(folder / file)
            elif not same:
                (folder / file).unlink(missing_ok=True)


def require_replaceable(folder: Path) -> None:
    if not folder.exists() or (
        folder.is_dir() and all(".partial-" in each.name for each in folder.iterdir())
    ):
        return
    try:
        ours = _VERSION_KEY in read_json(folder / MANIFEST)
    except (OSError, ValueError, TypeError):
        ours = False
    if not ours:
        raise UserError(
            f"{folder} exists and is not a docstrata model, so it is left alone; choose a new folder"
        )


def read_model(folder: Path, device: torch.device) -> TrainedModel:
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} is not a model folder: it has no {MANIFEST}; give one that training wrote")

    def damaged(file: str) -> UserError:
        return UserError(f"{folder / file} is missing or damaged; copy the model folder again, or retrain")

    try:
        manifest = read_json(folder / MANIFEST)
        if (version := manifest[_VERSION_KEY]) > FORMAT:
            raise UserError(f"{folder} has format version {version}, newer than {FORMAT}; upgrade docstrata")
        description, checksums = Description.model_validate(manifest), dict(manifest["sha256"])
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError):
        raise damaged(MANIFEST) from None
    has_parser = description.trees != "none"
    for file in (WEIGHTS, VOCABULARY, *[PARSER] * has_parser):
        if not (folder / file).is_file() or content_hash(folder / file) != checksums.get(file):
            raise damaged(file)
    state = safetensors.torch.load((folder / WEIGHTS).read_bytes())
    with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's seed is not ours to spend
        network = Network(description.model, state["vectors"], len(description.labels))
    try:
        network.load_state_dict(state)
    except RuntimeError:
        raise damaged(MANIFEST) from None
    vocabulary = Vocabulary.load(folder / VOCABULARY, description.vocab)
    parser_weights = (folder / PARSER).read_bytes() if has_parser else None
    return TrainedModel(description, network.to(device).eval(), vocabulary, parser_weights)
