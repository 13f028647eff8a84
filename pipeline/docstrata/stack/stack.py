"""A trained model, and its form as named files: JSON, Parquet and safetensors, never a pickle."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from docstrata.config.baselines import RECIPES
from docstrata.config.sections import ModelSettings
from docstrata.evaluation.promise import Claims, Promise
from docstrata.inputs.documents import Documents
from docstrata.members.base import Member, Setup
from docstrata.members.encoder import EncoderMember
from docstrata.members.registry import MEMBERS, member_names
from docstrata.models.composers import COMPOSERS
from docstrata.stack.description import Description
from docstrata.stack.familiarity import FEWEST_DOCUMENTS, Familiarity
from docstrata.stack.held_out import HeldOut
from docstrata.system.errors import UserError
from docstrata.system.storage import json_bytes, table_bytes
from docstrata.targets import TARGETS, Target
from docstrata.targets.mixture import Mixture
from docstrata.text.vocabulary import Vocabulary

FORMAT, VERSION_KEY = 3, "docstrata_format"
MANIFEST, VOCABULARY, PARSER = "model.json", "vocabulary.parquet", "parser.safetensors"
HELD_OUT, FAMILIARITY = "held_out.parquet", "familiarity.safetensors"
UNFAMILIAR = "unfamiliar"  # a prediction's note
TRAIN_AGAIN = f"train it again with this version, on at least {FEWEST_DOCUMENTS} documents"

MemberType = TypeVar("MemberType", bound=Member)


@dataclass(eq=False)
class Stack:
    description: Description
    vocabulary: Vocabulary
    members: dict[str, Member]
    parser_weights: bytes | None = None
    # An older model has neither of these, and one of very few documents lacks the second.
    held_out: HeldOut | None = None
    familiarity: Familiarity | None = None

    @property
    def target(self) -> Target:
        return TARGETS[self.description.target](self.description.labels, **self.description.target_state)

    @property
    def mixture(self) -> Mixture:
        return self.description.fusion or Mixture.of_one(self.description.temperature)

    @mixture.setter
    def mixture(self, mixture: Mixture) -> None:
        alone = len(mixture.scales) == 1 and not any(mixture.biases)
        self.description.temperature = 1 / mixture.scales[0] if alone else 1.0
        self.description.fusion = None if alone else mixture

    @property
    def device(self) -> torch.device:
        return getattr(next(iter(self.members.values())), "device", torch.device("cpu"))

    def member(self, kind: type[MemberType]) -> MemberType | None:
        return next((each for each in self.members.values() if isinstance(each, kind)), None)

    def logits(self, documents: Documents) -> np.ndarray:
        """[documents, labels], calibrated."""
        return self.mixture.logits(*(member.scores(documents) for member in self.members.values()))

    @cached_property
    def promise(self) -> Promise:
        if self.held_out is None:
            raise UserError("this model is older than promises of precision; train it again")
        predictions = pa.table(self.target.columns(self.held_out.logits))
        return Promise.of(self.target.claims(predictions, self.held_out.cells), self.held_out.groups)

    def claims(self, predictions: pa.Table, cells: Sequence[str]) -> Claims:
        """A prediction that has a note is never accepted."""
        claims, noted = (
            self.target.claims(predictions, cells),
            np.array(predictions["note"].to_pylist(), bool),
        )
        return claims._replace(certainty=np.where(noted, -1, claims.certainty))

    def encodings(self, documents: Documents) -> np.ndarray | None:
        """[documents, width]: the last layer of its encoder, if it has one."""
        if (member := self.member(EncoderMember)) is None:
            return None
        return np.hsplit(member.vectors(documents), member.encoder.card.layers)[-1]

    def vectors(self, documents: Documents) -> np.ndarray:
        """[documents, width], of length 1: the encoder's, or else hashed TF-IDF."""
        if (encodings := self.encodings(documents)) is not None:
            return encodings / np.linalg.norm(encodings, axis=1, keepdims=True).clip(min=1e-9)
        if self.familiarity is None:
            raise UserError(f"this model gives no vectors; {TRAIN_AGAIN}")
        return self.familiarity.word_vectors(documents.tokens)

    def familiarities(self, documents: Documents) -> np.ndarray:
        """[documents]: below 0 for one that is unlike the training documents."""
        if self.familiarity is None:
            return np.zeros(len(documents))
        return self.familiarity.margins(documents.tokens, self.encodings(documents))

    def files(self) -> dict[str, bytes]:
        files = {VOCABULARY: table_bytes(self.vocabulary.table)}
        files |= {PARSER: self.parser_weights} if self.parser_weights else {}
        for name, part in ((HELD_OUT, self.held_out), (FAMILIARITY, self.familiarity)):
            files |= {name: part.to_bytes()} if part else {}
        for name, member in self.members.items():
            if taken := (own := member.files()).keys() & {*files, MANIFEST}:
                raise UserError(f"the member {name} writes {min(taken)}, which the model has; rename it")
            files |= own
        checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
        manifest = {VERSION_KEY: FORMAT, **self.description.model_dump(), "sha256": checksums}
        return files | {MANIFEST: json_bytes(manifest)}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the files, so it opens wherever a model folder would."""
        return from_files, (self.files(), self.device.type)


def from_files(files: Mapping[str, bytes], device: torch.device | str) -> Stack:
    manifest = json.loads(files[MANIFEST])
    if manifest[VERSION_KEY] < 3 and manifest["model"]["name"] in RECIPES:  # it had no model.recipe
        manifest["model"]["recipe"] = manifest["model"]["name"]
    description = Description.model_validate(manifest)
    require_registered(description.model, description.target)
    vocabulary = Vocabulary(pq.ParquetFile(io.BytesIO(files[VOCABULARY])).read(), description.vocab)
    stack = Stack(description, vocabulary, {}, None if description.trees == "none" else files[PARSER])
    device = torch.device(device if torch.cuda.is_available() else "cpu")
    setup = Setup(description.model, stack.target, vocabulary, device)
    stack.members = {name: MEMBERS[name].load(files, setup) for name in member_names(description.model)}
    stack.held_out = HeldOut.from_bytes(files[HELD_OUT]) if HELD_OUT in files else None
    stack.familiarity = Familiarity.from_bytes(files[FAMILIARITY]) if FAMILIARITY in files else None
    return stack


def require_registered(model: ModelSettings, target: str) -> None:
    needs: list[tuple[str, str, Mapping[str, Any]]] = [("composer", model.composer, COMPOSERS)]
    needs += [("member", name, MEMBERS) for name in model.extra_members]
    needs += [("target", target, TARGETS)] * (target != "auto")
    for kind, name, registry in needs:
        if name not in registry:
            raise UserError(
                f"this copy of docstrata has no {kind} {name!r}, only {', '.join(registry)}; "
                "if it is a project's own, set PYTHONPATH to that project's pipeline folder"
            )
