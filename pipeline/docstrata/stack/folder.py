"""A trained model on disk: JSON, Parquet and safetensors, with a format version and checksums."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from docstrata.baselines.linear import LinearModel
from docstrata.config.baselines import RECIPES
from docstrata.config.sections import ModelSettings, TokenizeSettings, VocabSettings
from docstrata.members.ngram_model import NgramModel
from docstrata.models.ensembles import ensemble_weights, load_ensemble
from docstrata.models.network import Network
from docstrata.models.transformer import CONFIG_FILE, TOKENIZER_FILE
from docstrata.system.errors import UserError
from docstrata.system.storage import content_hash, read_json, scratch_folder, write_json
from docstrata.targets.mixture import Mixture
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import Vocabulary

FORMAT = 2  # it only adds to format 1, so the same code reads both
MANIFEST, WEIGHTS, VOCABULARY, PARSER = (
    "model.json",
    "weights.safetensors",
    "vocabulary.parquet",
    "parser.safetensors",
)
NGRAMS, SUBWORDS, PARAGRAPHS = "ngrams.safetensors", "subwords.safetensors", "paragraphs.safetensors"
_TRANSFORMER_FILES = (CONFIG_FILE, TOKENIZER_FILE)
_OPTIONAL_FILES = (PARSER, NGRAMS, SUBWORDS, PARAGRAPHS, *_TRANSFORMER_FILES)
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
    fusion: Mixture | None = None  # of the networks' mean logits, then the n-gram model's


@dataclass
class TrainedModel:
    description: Description
    network: Network
    vocabulary: Vocabulary
    parser_weights: bytes | None
    other_networks: list[Network] = field(default_factory=list)
    ngrams: NgramModel | None = None
    subwords: Subwords | None = None
    paragraphs: ParagraphVectors | None = None

    @property
    def networks(self) -> list[Network]:
        return [self.network, *self.other_networks]


@dataclass
class TrainedLinear:
    """A baseline that is not a network."""

    description: Description
    linear: LinearModel
    vocabulary: Vocabulary
    paragraphs: ParagraphVectors | None = None


AnyModel = TrainedModel | TrainedLinear


def write_model(model: AnyModel, folder: Path, extras: Mapping[str, Path] | None = None) -> None:
    """An earlier model is replaced only once the new one is whole. Files that are not ours stay."""
    require_replaceable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for left in filter(_is_scratch, list(folder.iterdir())):  # by a killed run
        shutil.rmtree(left, ignore_errors=True)
    with scratch_folder(folder) as scratch:
        model.vocabulary.save(scratch / VOCABULARY)
        for filename, content in _contents(model):
            (scratch / filename).write_bytes(content)
        checksums = {file.name: content_hash(file) for file in sorted(scratch.iterdir())}
        write_json(
            scratch / MANIFEST, {_VERSION_KEY: FORMAT, **model.description.model_dump(), "sha256": checksums}
        )
        for extra, source in (extras or {}).items():
            (scratch / extra).write_bytes(source.read_bytes())
        # A report is stale beside another model, but not beside the one that it describes.
        same = (folder / MANIFEST).exists() and read_json(folder / MANIFEST).get("sha256") == checksums
        for file in (MANIFEST, WEIGHTS, VOCABULARY, *_OPTIONAL_FILES, REPORT, METRICS):
            if (scratch / file).exists():
                (scratch / file).replace(folder / file)
            elif not same:
                (folder / file).unlink(missing_ok=True)


def _contents(model: AnyModel) -> Iterator[tuple[str, bytes]]:
    if model.paragraphs is not None:
        yield PARAGRAPHS, model.paragraphs.to_bytes()
    if isinstance(model, TrainedLinear):
        yield WEIGHTS, model.linear.to_bytes()
        return
    yield WEIGHTS, safetensors.torch.save(ensemble_weights(model.networks))
    if model.parser_weights is not None:
        yield PARSER, model.parser_weights
    for name, part in ((NGRAMS, model.ngrams), (SUBWORDS, model.subwords)):
        if part is not None:
            yield name, part.to_bytes()
    if model.network.transformer is not None:
        yield from model.network.transformer.files().items()


def _is_scratch(path: Path) -> bool:
    return re.fullmatch(r"\.partial-\w{8}|\.\w{8}\.partial", path.name) is not None


def require_replaceable(folder: Path) -> None:
    if not folder.exists() or (folder.is_dir() and all(map(_is_scratch, folder.iterdir()))):
        return
    try:
        ours = _VERSION_KEY in read_json(folder / MANIFEST)
    except (OSError, ValueError, TypeError):
        ours = False
    if not ours:
        raise UserError(
            f"{folder} exists and is not a docstrata model, so it is left alone; choose a new folder"
        )


def read_model(folder: Path, device: torch.device) -> AnyModel:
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

    def checked(file: str) -> Path:
        if not (folder / file).is_file() or content_hash(folder / file) != checksums.get(file):
            raise damaged(file)
        return folder / file

    def read(file: str) -> bytes:
        return checked(file).read_bytes()

    settings, vocabulary = description.model, Vocabulary.load(checked(VOCABULARY), description.vocab)
    paragraphs = (
        ParagraphVectors.from_bytes(read(PARAGRAPHS), vocabulary) if settings.paragraph_vector else None
    )
    if settings.name in RECIPES:
        try:
            return TrainedLinear(description, LinearModel.from_bytes(read(WEIGHTS)), vocabulary, paragraphs)
        except KeyError:
            raise damaged(MANIFEST) from None
    weights = safetensors.torch.load(read(WEIGHTS))
    files = {file: read(file) for file in _TRANSFORMER_FILES} if settings.transformer else None
    try:
        network, *others = load_ensemble(weights, settings, len(description.labels), files, device)
    except (RuntimeError, KeyError):
        raise damaged(MANIFEST) from None
    return TrainedModel(
        description,
        network,
        vocabulary,
        None if description.trees == "none" else read(PARSER),
        others,
        NgramModel.from_bytes(read(NGRAMS)) if description.fusion else None,
        Subwords.from_bytes(read(SUBWORDS)) if settings.subword_vectors else None,
        paragraphs,
    )
