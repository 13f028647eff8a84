"""What every member does, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ModelSettings, Settings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.inputs.documents import Documents, read_documents, read_encodings
from docstrata.system.storage import read_selected
from docstrata.targets import Target
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

# The files of a model folder that a network and a linear baseline both use.
WEIGHTS, PARAGRAPHS = "weights.safetensors", "paragraphs.safetensors"


@dataclass(frozen=True)
class Setup:
    """What the members of a model share."""

    settings: ModelSettings
    target: Target
    vocabulary: Vocabulary
    device: "torch.device"  # or its name, in a model whose members do not use torch

    def paragraphs(self, read: Callable[[str], bytes]) -> ParagraphVectors | None:
        wanted = self.settings.paragraph_vector
        return ParagraphVectors.from_bytes(read(PARAGRAPHS), self.vocabulary) if wanted else None


@dataclass(frozen=True)
class Task(Setup):
    """What a member is fitted on. It must not read the test part."""

    work: Workspace
    parts: Parts
    plan: Settings  # the `train` step's, read once
    on_epoch: Callable[[Any], None] | None = None
    teacher: "Fitted | None" = None  # a member that helps to guess the labels of unlabelled documents

    def stored(self, name: str) -> bytes:
        """A file that an earlier stage wrote."""
        return (self.work.data / name).read_bytes()

    def documents(self, rows: np.ndarray) -> Iterator[Documents]:
        return read_documents(self.work, rows, self.vocabulary, self.settings)

    def tokens(self, rows: np.ndarray) -> Iterator[pa.Table]:
        """Yield the tokens of the documents for which `rows` is true, a shard at a time."""
        return read_selected(self.work.table("tokens"), rows)

    def encodings(self, rows: np.ndarray) -> Iterator[np.ndarray | None]:
        """Yield the frozen encoder's vectors of those documents."""
        return read_encodings(self.work, rows)

    def locate(self, path: str) -> Path:
        """Find a file or a folder that a setting names."""
        return self.work.locate(path)

    def truth(self, *parts: str) -> np.ndarray:
        return self.target.truth(self.parts, *parts)

    def scores(self, member: "Member", rows: np.ndarray) -> np.ndarray:
        return np.concatenate(list(map(member.scores, self.documents(rows))))


@dataclass(frozen=True)
class Fitted:
    member: "Member"
    validation_scores: np.ndarray | None = None  # if fitting has already computed them
    prior_weight: float = 1.0  # in the stack, before validation has its say
    history: dict[str, Any] = field(default_factory=dict)
    # Of each document that `Parts.folds` holds out, from a fit without its fold. A member that gives
    # these may then learn from the validation documents too.
    held_out_scores: np.ndarray | None = None


class Contributions(NamedTuple):
    words: np.ndarray  # [words]
    sources: dict[str, np.ndarray]  # [documents] each: what the member gave in all
    word_weights: np.ndarray | None = None  # attention, where there is any
    unit_weights: np.ndarray | None = None
    link_weights: np.ndarray | None = None


class Member(ABC):
    """One whose scores are a sum over tokens has `biases` and `token_scores`; any other, `attribution`."""

    source: ClassVar[str]  # its name in an explanation
    biases: np.ndarray  # [labels]: the scores of a document with no tokens
    can_explain = True
    uses_torch: ClassVar[bool] = True
    prediction_cost = 1.0  # for each word, against that of tokenizing it and reading its n-grams
    # To explain, in words: the size of a batch, and the longest document that memory allows.
    explained_at_once, longest_explained = 15_000, 10**9

    @classmethod
    @abstractmethod
    def fit(cls, task: Task) -> Fitted: ...

    @classmethod
    @abstractmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self: ...

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What the model folder holds of it, by names that no other member uses."""

    @abstractmethod
    def scores(self, documents: Documents) -> np.ndarray:
        """[documents, labels], on any scale."""

    def scores_once(self, documents: Documents) -> np.ndarray:
        return documents.once(self, lambda: self.scores(documents))

    def readable(self, documents: Documents) -> np.ndarray:
        """[documents]: whether it finds anything to read."""
        return documents.encoded.readable()

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        """[all tokens]: each one's part of its document's scores times `directions`, [documents, labels]."""
        raise NotImplementedError

    def attribution(self, documents: Documents) -> "Attribution":
        return Attribution(self, documents)


class Attribution:
    """A member's part in integrated gradients. This one serves a member that is a sum over tokens."""

    is_linear = True

    def __init__(self, member: Member, documents: Documents) -> None:
        self.member, self.documents, self.scores = member, documents, member.scores_once(documents)
        self.slopes = np.zeros(self.scores.shape)
        self.biases = member.biases

    def faded(self, share: float) -> np.ndarray:
        """The scores, when this share of the input is left."""
        return self.biases + share * (self.scores - self.biases)

    def add(self, slopes: np.ndarray) -> None:
        """Count in the gradient of `slopes` times the scores that `faded` gave last."""
        self.slopes += slopes

    def contributions(self) -> Contributions:
        """A token that is no word, such as removed punctuation, counts with the word before it."""
        tokens, encoded = self.documents.tokens, self.documents.encoded
        by_token = self.member.token_scores(self.documents, self.slopes)
        documents = np.split(by_token, pc.list_value_length(tokens["words"]).to_numpy().cumsum()[:-1])
        places = np.split(encoded.word_tokens, encoded.word_offsets[1:-1])
        words = [
            np.add.reduceat(own, np.r_[0, starts[1:]])
            for own, starts in zip(documents, places, strict=True)
            if len(starts)
        ]
        total = np.array([own.sum() for own in documents])
        return Contributions(np.concatenate([np.empty(0), *words]), {self.member.source: total})
