"""A trained model, and its form as named files: JSON, Parquet and safetensors, never a pickle."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.config.baselines import RECIPES
from docstrata.config.sections import SHIPPED_COMPOSERS, ModelSettings
from docstrata.members.base import Member, Setup
from docstrata.members.encoder.member import EncoderMember
from docstrata.members.inputs.documents import Documents
from docstrata.members.registry import MEMBERS, member_names, member_type
from docstrata.stack.description import Description, Exit
from docstrata.stack.familiarity import FEWEST_DOCUMENTS, Familiarity
from docstrata.stack.held_out import HeldOut
from docstrata.stack.learned import LearnedTexts
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device
from docstrata.system.storage import json_bytes, table_bytes
from docstrata.targets import TARGETS, Target
from docstrata.targets.evaluation.promise import Claims, Promise
from docstrata.targets.mixture import Mixture
from docstrata.text.splitter import SPLITTER, Splitter
from docstrata.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

FORMAT, VERSION_KEY = 4, "docstrata_format"
MANIFEST, VOCABULARY, PARSER = "model.json", "vocabulary.parquet", "parser.safetensors"
HELD_OUT, FAMILIARITY = "held_out.parquet", "familiarity.safetensors"
WHOLE, CASCADED = "promise.safetensors", "cascade_promise.safetensors"
LEARNED = "learned.safetensors"
UNFAMILIAR = "unfamiliar"  # a prediction's note
TRAIN_AGAIN = f"train it again with this version, on at least {FEWEST_DOCUMENTS} documents"

MemberType = TypeVar("MemberType", bound=Member)


class Answer(NamedTuple):
    """Of those documents that the same members answered."""

    rows: np.ndarray
    documents: Documents
    stack: "Stack"  # of those members
    logits: np.ndarray


@dataclass(eq=False)
class Stack:
    description: Description
    vocabulary: Vocabulary
    members: dict[str, Member]
    parser_weights: bytes | None = None
    # An older model has none of these, and one of very few documents lacks the second.
    held_out: HeldOut | None = None
    familiarity: Familiarity | None = None
    splitter: Splitter | None = None
    learned: LearnedTexts | None = None
    promises: dict[str, Promise] = field(default_factory=dict)  # by their files' names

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
    def device(self) -> "torch.device":
        import torch

        return torch.device(getattr(next(iter(self.members.values())), "device", "cpu"))

    @property
    def device_type(self) -> str:
        return self.device.type if any(each.uses_torch for each in self.members.values()) else "cpu"

    def member(self, kind: type[MemberType]) -> MemberType | None:
        return next((each for each in self.members.values() if isinstance(each, kind)), None)

    def scores(self, documents: Documents) -> list[np.ndarray]:
        """Of every member."""
        return [each.scores_once(documents) for each in self.members.values()]

    def answers(self, documents: Documents) -> Iterator[Answer]:
        """The cascade: at each exit, the documents leave whose answer further members would hardly change."""
        rows = np.arange(len(documents))
        for place in self.description.cascade:
            cheap = self._only(place)
            leads = self.target.leads(logits := cheap.logits(documents))
            assert leads is not None
            if len(leaving := np.flatnonzero(leads > place.lead)):
                yield Answer(rows[leaving], documents.take(leaving), cheap, logits[leaving])
            if not len(staying := np.flatnonzero(~(leads > place.lead))):
                return
            rows, documents = rows[staying], documents.take(staying)
        yield Answer(rows, documents, self.without_cascade(), self.mixture.logits(*self.scores(documents)))

    def logits(self, documents: Documents) -> np.ndarray:
        """[documents, labels], calibrated."""
        return in_order([(each.rows, each.logits) for each in self.answers(documents)])

    def logits_and_familiarities(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
        answers = list(self.answers(documents))
        return (
            in_order([(each.rows, each.logits) for each in answers]),
            in_order([(each.rows, each.stack.familiarities(each.documents)) for each in answers]),
        )

    def readable(self, documents: Documents) -> np.ndarray:
        """[documents]: whether any member finds something to read."""
        found = np.zeros(len(documents), bool)
        for member in reversed(self.members.values()):  # the encoder can tell without a parse
            if len(rest := np.flatnonzero(~found)):
                found[rest] = member.readable(documents.take(rest) if found.any() else documents)
        return found

    def without_cascade(self) -> "Stack":
        """Every member reads every document."""
        if not self.description.cascade:
            return self
        return replace(self, description=self.description.model_copy(update={"cascade": []}))

    def _only(self, place: Exit) -> "Stack":
        stack = replace(self.without_cascade(), members={name: self.members[name] for name in place.members})
        stack.mixture = place.mixture
        return stack

    @property
    def promise(self) -> Promise:
        if self.held_out is None:
            raise UserError("this model is older than promises of precision; train it again")
        stored = self.promises.get(CASCADED if self.description.cascade else WHOLE)
        return stored or Promise.of(self.held_out.claims(self.target), self.held_out.groups)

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
        files |= {SPLITTER: self.splitter.rules} if self.splitter else {}
        for name, part in (
            (HELD_OUT, self.held_out),
            (FAMILIARITY, self.familiarity),
            (LEARNED, self.learned),
            *self.promises.items(),
        ):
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
        return from_files, (self.files(), self.device_type)


def in_order(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """From pairs of some documents' places and their values."""
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    return values[np.argsort(rows)]


def from_files(files: Mapping[str, bytes], device: "torch.device | str | None") -> Stack:
    """With no `device`, on a GPU if there is one."""
    manifest = json.loads(files[MANIFEST])
    if manifest[VERSION_KEY] < 3 and manifest["model"]["name"] in RECIPES:  # it had no model.recipe
        manifest["model"]["recipe"] = manifest["model"]["name"]
    description = Description.model_validate(manifest)
    require_registered(description.model, description.target)
    vocabulary = Vocabulary(pq.ParquetFile(io.BytesIO(files[VOCABULARY])).read(), description.vocab)
    stack = Stack(description, vocabulary, {}, None if description.trees == "none" else files[PARSER])
    kinds = {name: member_type(name) for name in member_names(description.model)}
    place: Any = _torch_device(device) if any(kind.uses_torch for kind in kinds.values()) else "cpu"
    setup = Setup(description.model, stack.target, vocabulary, place)
    stack.members = {name: kind.load(files, setup) for name, kind in kinds.items()}
    stack.splitter = Splitter(files[SPLITTER]) if SPLITTER in files else None
    stack.promises = {name: Promise.from_bytes(files[name]) for name in (WHOLE, CASCADED) if name in files}
    stack.held_out = HeldOut.from_bytes(files[HELD_OUT]) if HELD_OUT in files else None
    stack.familiarity = Familiarity.from_bytes(files[FAMILIARITY]) if FAMILIARITY in files else None
    stack.learned = LearnedTexts.from_bytes(files[LEARNED]) if LEARNED in files else None
    return stack


def _torch_device(wanted: "torch.device | str | None") -> "torch.device":
    import torch

    if wanted is None:
        return choose_device()
    return torch.device(wanted if torch.cuda.is_available() else "cpu")


def require_registered(model: ModelSettings, target: str) -> None:
    needs: list[tuple[str, str, Mapping[str, Any]]] = [
        ("member", name, MEMBERS) for name in model.extra_members
    ]
    if model.composer not in SHIPPED_COMPOSERS:
        from docstrata.members.network.layers.composers import COMPOSERS

        needs.append(("composer", model.composer, COMPOSERS))
    needs += [("target", target, TARGETS)] * (target != "auto")
    for kind, name, registry in needs:
        if name not in registry:
            raise UserError(
                f"this copy of docstrata has no {kind} {name!r}, only {', '.join(registry)}; "
                "if it is a project's own, set PYTHONPATH to that project's pipeline folder"
            )
