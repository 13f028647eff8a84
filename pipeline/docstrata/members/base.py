"""What every member does, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ModelSettings, Settings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.inputs.documents import Documents, Features, read_documents, read_features
from docstrata.members.lessons import Lesson, Teaching, trust_in_labels
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_selected
from docstrata.targets import Target
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

# A network and a linear baseline both use these files of a model folder.
WEIGHTS = "weights.safetensors"
PARAGRAPHS = "paragraphs.safetensors"


@dataclass(frozen=True)
class Setup:
    """The members of a model share these."""

    settings: ModelSettings
    target: Target
    vocabulary: Vocabulary
    device: "torch.device"  # or its name, in a model whose members do not use torch

    def paragraphs(self, read: Callable[[str], bytes]) -> ParagraphVectors | None:
        """Load the paragraph vectors through `read`, if the settings ask for them."""
        if not self.settings.paragraph_vector:
            return None
        return ParagraphVectors.from_bytes(read(PARAGRAPHS), self.vocabulary)


@dataclass(frozen=True)
class Task(Setup):
    """A member is fitted on this. It must not read the test part."""

    work: Workspace
    parts: Parts
    plan: Settings  # the `train` step's, read once
    on_epoch: Callable[[Any], None] | None = None
    teacher: "Fitted | None" = None  # a member that helps to guess the labels of unlabelled documents
    teaching: Teaching = field(default_factory=Teaching)

    def stored(self, name: str) -> bytes:
        """Read a file that an earlier stage wrote."""
        return (self.work.data / name).read_bytes()

    def documents(self, rows: np.ndarray) -> Iterator[Documents]:
        """Yield the documents for which `rows` is true, a shard at a time."""
        return read_documents(self.work, rows, self.vocabulary, self.settings)

    def tokens(self, rows: np.ndarray) -> Iterator[pa.Table]:
        """Yield only the tokens of those documents."""
        return read_selected(self.work.table("tokens"), rows)

    def features(self, rows: np.ndarray) -> Features:
        """Return only the cells that those documents have in the columns of `data.features`."""
        return read_features(self.work, rows)

    def lesson(self, name: str) -> Lesson | None:
        """Return what the other members taught the member of this name, if anything."""
        return self.teaching.lessons.get(name)

    @property
    def trust_in_labels(self) -> float:
        """This scales the weight to expect for whatever learns from the labels alone."""
        if not self.parts.categories or not self.teaching.has_helped:
            return 1
        return trust_in_labels(int(self.parts.rows(TRAIN, VALIDATION).sum()))

    def locate(self, path: str) -> Path:
        """Find a file or a folder that a setting names."""
        return self.work.locate(path)

    def truth(self, *parts: str) -> np.ndarray:
        """Return the labels of the documents in these parts, as the target's array."""
        return self.target.truth(self.parts, *parts)

    def scores(self, member: "Member", rows: np.ndarray) -> np.ndarray:
        """Score the documents for which `rows` is true with a fitted member."""
        return np.concatenate(list(map(member.scores, self.documents(rows))))


@dataclass(frozen=True)
class Fitted:
    """This is a member that has just been fitted, with what the stack needs in order to weigh it."""

    member: "Member"
    validation_scores: np.ndarray | None = None  # if fitting has already computed them
    # Its weight in the stack, before validation has its say. With 0, it only answers early in the cascade.
    prior_weight: float = 1.0
    history: dict[str, Any] = field(default_factory=dict)
    # These score each document that `Parts.folds` holds out, from a fit without its fold. A member that
    # gives them may then learn from the validation documents too.
    held_out_scores: np.ndarray | None = None
    taught_scores: np.ndarray | None = None  # of the same documents, if it has a `Lesson`


class Contributions(NamedTuple):
    """They say what one member's words and columns gave to the explained score."""

    words: np.ndarray  # [words]
    sources: dict[str, np.ndarray]  # [documents] each: what the member gave in all
    word_weights: np.ndarray | None = None  # attention, where there is any
    unit_weights: np.ndarray | None = None
    link_weights: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = {}  # [documents] each: what the table's other columns gave


class Member(ABC):
    """A member is one way to read a document.

    One whose scores are a sum over tokens has `biases` and `token_scores`, and any other has `attribution`.
    """

    source: ClassVar[str]  # its name in an explanation
    biases: np.ndarray  # [labels]: the scores of a document with no tokens
    prediction_cost = 1.0  # for each word, against that of tokenizing it and reading its n-grams
    can_explain = True
    explanation_cost = 0.0  # for each word, against one pass of an encoder; 0 if it is far less
    explained_at_once = 15_000  # the words in a batch
    longest_explained = 10**9  # in words, as memory allows
    features: Sequence[str] = ()  # the `Documents.features` that it reads, which prediction then requires

    # The stack knows a member only by these.
    uses_torch: ClassVar[bool] = True
    teaches: ClassVar[bool] = False  # it is cheap and has folds, so later members learn and are judged by it
    is_costly: ClassVar[bool] = False  # the cascade spares it the easy documents
    needs: ClassVar[str | None] = None  # another member, which is never dropped while this one is kept
    learns_balance: ClassVar[bool] = False  # it applies train.class_weights itself
    reads_text: ClassVar[bool] = True  # one that does not joins every exit, and never answers alone
    reads_tokens: ClassVar[bool] = True  # rather than raw text alone
    reads_vocabulary: ClassVar[bool] = False  # rather than any token
    reads_in_context: ClassVar[bool] = False  # so that every word's score holds some of the whole text's
    reads_trees: ClassVar[bool] = False  # if the settings give it a composer that follows them
    trains_in_epochs: ClassVar[bool] = False  # which have a learning curve, and which processes can share

    @classmethod
    @abstractmethod
    def fit(cls, task: Task) -> Fitted:
        """Learn from the task's documents."""

    @classmethod
    @abstractmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        """Open the member from the files of a model folder."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """Return what the model folder holds of it, by names that no other member uses."""

    @abstractmethod
    def scores(self, documents: Documents) -> np.ndarray:
        """Score the documents on any scale, [documents, labels]."""

    def refinements(self, task: Task) -> dict[str, Callable[[], Fitted | None]]:
        """Offer slower fits of this member, by their titles. One replaces it only if it is clearly better.

        A fit that is given up returns None.
        """
        return {}

    def scores_once(self, documents: Documents) -> np.ndarray:
        """Return the scores, which the documents keep for the next caller."""
        return documents.once(self, lambda: self.scores(documents))

    def readable(self, documents: Documents) -> np.ndarray:
        """Tell for each document whether the member finds anything to read."""
        return documents.encoded.readable()

    def notes(self, documents: Documents) -> Mapping[int, str]:
        """Say what the member could not read, by the index of the document."""
        return {}

    def embeddings(self, documents: Documents) -> np.ndarray | None:
        """Return vectors that place similar texts near each other, [documents, width], if it has any."""
        return None

    def word_vectors(self) -> np.ndarray | None:
        """Return a vector for each word of the vocabulary, if it has any."""
        return None

    def word_attention(self, documents: Documents) -> np.ndarray | None:
        """Return the attention that each word of the documents gets, if it attends to words."""
        return None

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        """Return each token's part of its document's scores times `directions`, [documents, labels]."""
        raise NotImplementedError

    def attribution(self, documents: Documents) -> "Attribution":
        """Begin the member's part in explaining these documents."""
        return Attribution(self, documents)


class Attribution:
    """This is a member's part in integrated gradients. It serves a member that is a sum over tokens."""

    is_linear = True

    def __init__(self, member: Member, documents: Documents) -> None:
        self.member = member
        self.documents = documents
        self.scores = member.scores_once(documents)
        self.slopes = np.zeros(self.scores.shape)
        self.biases = member.biases

    def faded(self, share: float) -> np.ndarray:
        """Return the scores when this share of the input is left."""
        return self.biases + share * (self.scores - self.biases)

    def add(self, slopes: np.ndarray) -> None:
        """Count in the gradient of `slopes` times the scores that `faded` gave last."""
        self.slopes += slopes

    def contributions(self) -> Contributions:
        """Sum up what each word gave. A token that is no word counts with the word before it."""
        encoded = self.documents.encoded
        token_counts = pc.list_value_length(self.documents.tokens["words"]).to_numpy()
        by_token = self.member.token_scores(self.documents, self.slopes)
        by_document = np.split(by_token, token_counts.cumsum()[:-1])
        word_starts = np.split(encoded.word_tokens, encoded.word_offsets[1:-1])
        words = [np.empty(0)]
        for token_scores, starts in zip(by_document, word_starts, strict=True):
            if len(starts):
                words.append(np.add.reduceat(token_scores, np.r_[0, starts[1:]]))
        totals = np.array([token_scores.sum() for token_scores in by_document])
        return Contributions(np.concatenate(words), {self.member.source: totals})
