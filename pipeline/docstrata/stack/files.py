"""A model's form as named files: JSON, Parquet and safetensors, never a pickle."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.config.baselines import RECIPES
from docstrata.members.base import Member, Setup
from docstrata.members.registry import member_names, member_type, require_registered
from docstrata.stack.custom_parts import custom_sources, require_unchanged
from docstrata.stack.description import Description
from docstrata.stack.familiarity import Familiarity
from docstrata.stack.held_out import HeldOut
from docstrata.stack.learned import LearnedTexts
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, gpu_works
from docstrata.system.storage import json_bytes, table_bytes
from docstrata.targets import TARGETS, Target
from docstrata.targets.evaluation.class_promises import ClassPromises
from docstrata.targets.evaluation.promise import Promise
from docstrata.text.filler import Filler
from docstrata.text.splitter import SPLITTER, Splitter
from docstrata.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

FORMAT = 6
VERSION_KEY = "docstrata_format"
HASH_CHARACTERS = 12  # that a page shows

MANIFEST = "model.json"
VOCABULARY = "vocabulary.parquet"
PARSER = "parser.safetensors"
HELD_OUT = "held_out.parquet"
FAMILIARITY = "familiarity.safetensors"
LEARNED = "learned.safetensors"
WHOLE = "promise.safetensors"
CASCADED = "cascade_promise.safetensors"
WHOLE_BY_CLASS = "class_promise.safetensors"
CASCADED_BY_CLASS = "cascade_class_promise.safetensors"
FILLER = "filler.json"
RELIANCE = "reliance.parquet"


@dataclass(eq=False)
class StoredModel:
    """These are the parts of a model that its files hold."""

    description: Description
    vocabulary: Vocabulary
    members: dict[str, Member]
    parser_weights: bytes | None = None
    # An older model may lack these, and one of very few documents lacks the second.
    held_out: HeldOut | None = None
    familiarity: Familiarity | None = None
    splitter: Splitter | None = None
    learned: LearnedTexts | None = None
    promises: dict[str, Promise] = field(default_factory=dict)  # by their files' names
    class_promises: dict[str, ClassPromises] = field(default_factory=dict)
    # An older model lacks these, and so does one that cannot explain.
    filler: Filler | None = None
    reliance: pa.Table | None = None  # the words and phrases that each class relies on
    stored_hash: str | None = None  # of the files that it was read from

    @property
    def target(self) -> Target:
        """The target turns logits into answers, with the thresholds that training chose."""
        return TARGETS[self.description.target](self.description.labels, **self.description.target_state)

    @property
    def features(self) -> list[str]:
        """These are the columns that its members read beside the text."""
        return list(dict.fromkeys(name for member in self.members.values() for name in member.features))

    @property
    def hash(self) -> str:
        """This SHA-256 covers all the model's files, and is the one that its report and MLflow give."""
        return self.stored_hash or _hash_of(self.files()[MANIFEST])

    def files(self) -> dict[str, bytes]:
        """Return the files of the model's folder, by their names."""
        files = {VOCABULARY: table_bytes(self.vocabulary.table), **custom_sources(self.description)}
        if self.parser_weights:
            files[PARSER] = self.parser_weights
        if self.splitter:
            files[SPLITTER] = self.splitter.rules
        if self.reliance is not None:
            files[RELIANCE] = table_bytes(self.reliance)
        parts = {
            HELD_OUT: self.held_out,
            FAMILIARITY: self.familiarity,
            LEARNED: self.learned,
            FILLER: self.filler,
            **self.promises,
            **self.class_promises,
        }
        for name, part in parts.items():
            if part is not None:
                files[name] = part.to_bytes()
        for name, member in self.members.items():
            member_files = member.files()
            if taken := member_files.keys() & {*files, MANIFEST}:
                raise UserError(f"the member {name} writes {min(taken)}, which the model has; rename it")
            files |= member_files
        checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
        manifest = {VERSION_KEY: FORMAT, **self.description.model_dump(by_alias=True), "sha256": checksums}
        if self.features:
            manifest["features"] = self.features  # for a reader that does not open the members
        return files | {MANIFEST: json_bytes(manifest)}

    def read_parts(self, files: Mapping[str, bytes], device: "torch.device | str | None") -> None:
        """Read all that the files hold besides the description and the vocabulary."""
        description = self.description
        self.stored_hash = _hash_of(files[MANIFEST])
        if description.trees != "none":
            self.parser_weights = files[PARSER]

        kinds = {name: member_type(name) for name in member_names(description.model)}
        uses_torch = any(kind.uses_torch for kind in kinds.values())
        member_device: Any = _torch_device(device) if uses_torch else device
        setup = Setup(description.model, self.target, self.vocabulary, member_device)
        self.members = {name: kind.load(files, setup) for name, kind in kinds.items()}

        if SPLITTER in files:
            self.splitter = Splitter(files[SPLITTER])
        if HELD_OUT in files:
            self.held_out = HeldOut.from_bytes(files[HELD_OUT])
        if FAMILIARITY in files:
            self.familiarity = Familiarity.from_bytes(files[FAMILIARITY])
        if LEARNED in files:
            self.learned = LearnedTexts.from_bytes(files[LEARNED])
        if FILLER in files:
            self.filler = Filler.from_bytes(files[FILLER])
        if RELIANCE in files:
            self.reliance = pq.ParquetFile(io.BytesIO(files[RELIANCE])).read()
        self.promises = {name: Promise.from_bytes(files[name]) for name in (WHOLE, CASCADED) if name in files}
        for name in files.keys() & {WHOLE_BY_CLASS, CASCADED_BY_CLASS}:
            self.class_promises[name] = ClassPromises.from_bytes(files[name])


def read_description(files: Mapping[str, bytes]) -> tuple[Description, Vocabulary]:
    """Read what a model of any format is, and the words that it knows."""
    manifest = json.loads(files[MANIFEST])
    if manifest[VERSION_KEY] < 3 and manifest["model"]["name"] in RECIPES:  # it had no model.recipe
        manifest["model"]["recipe"] = manifest["model"]["name"]
    description = Description.model_validate(manifest)
    require_registered(description.model, description.target)
    require_unchanged(description, files)
    vocabulary = Vocabulary(pq.ParquetFile(io.BytesIO(files[VOCABULARY])).read(), description.vocab)
    return description, vocabulary


def _hash_of(manifest: bytes) -> str:
    """It equals the `content_hash` of a folder that holds the model alone, and needs only the manifest."""
    checksums = json.loads(manifest).get("sha256", {}) | {MANIFEST: hashlib.sha256(manifest).hexdigest()}
    return hashlib.sha256(json.dumps(sorted(checksums.items())).encode()).hexdigest()


def _torch_device(wanted: "torch.device | str | None") -> "torch.device":
    import torch

    if wanted is None:
        return choose_device()
    if str(wanted) == "cpu" or not gpu_works(str(wanted)):
        return torch.device("cpu")
    return torch.device(wanted)
