"""The members that read the whole text through a pretrained transformer and a head."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pyarrow.compute as pc

from docstrata.members.base import Attribution, Fitted, Member, Setup, Task
from docstrata.members.encoder.head import Head
from docstrata.members.encoder.omission import PASSAGE
from docstrata.members.encoder.reading import CARD, Card, Detokenized, Encoder, detokenize
from docstrata.members.encoder.slots import (
    CONTRASTIVE,
    FIRST,
    SECOND,
    THIRD,
    encoder_files,
    file_name,
    folder_cards,
    folder_files,
    relative_cost,
    stored_columns,
)
from docstrata.members.encoder.stored import frozen_views
from docstrata.members.inputs.documents import Documents
from docstrata.system.schemas import TRAIN, UNLABELLED, VALIDATION

HEAD = "encoder_head.safetensors"
LEAST_COST = 3.0  # so that the cascade tries the members that have no transformer first


class EncoderMember(Member):
    """It scores a sum of a transformer's states, and splits its scores exactly among the tokens."""

    name: ClassVar[str] = FIRST
    source = "encoder"
    prediction_cost = 15.0
    uses_torch = False
    is_costly = True
    reads_in_context = True

    def __init__(self, encoder: Encoder, head: Head, columns: slice | None) -> None:
        """`columns` are its part of the vectors that a stage stores, or None if it was tuned since."""
        self.encoder = encoder
        self.head = head
        self.biases = head.biases
        self.columns = columns
        self.explanation_cost = PASSAGE if encoder.card.is_pooled else 1

    @property
    def is_tuned(self) -> bool:
        """Its transformer has learned from the labels."""
        return self.columns is None

    @property
    def gpu(self) -> str | None:
        """This is the GPU that runs the encoder, or None."""
        return self.encoder.gpu

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        """Fit the head. An earlier stage has encoded the documents, so that folds and seeds share that."""
        # Prediction needs none of this.
        from docstrata.members.encoder.head_fitting import Examples, fit_head, taught_head

        folder = task.work.data / "encoder"
        encoder = Encoder(folder_files(folder, cls.name), task.settings.encoder_pieces)
        lesson = task.lesson(cls.name)
        rows = task.parts.rows(TRAIN, VALIDATION if task.parts.is_judged else UNLABELLED)
        view = frozen_views(task.work, rows, task.target.labels)[cls.name]
        held_out = None
        taught = None
        if task.parts.is_judged:
            examples = Examples.of(task.parts, task.target)
            head, held_out, taught = fit_head(view, examples, lesson, trust_in_labels=task.trust_in_labels)
        else:
            head = taught_head(view, lesson)

        first_width = folder_cards(folder)[FIRST].width
        member = cls(encoder, head, stored_columns(cls.name, encoder.card.width, first_width))
        member._set_cost(task)
        return Fitted(member, held_out_scores=held_out, taught_scores=taught)

    def _set_cost(self, task: Task) -> None:
        first = folder_files(task.work.data / "encoder", FIRST)
        cost = EncoderMember.prediction_cost * relative_cost(self.encoder.files, first)
        self.prediction_cost = max(cost, LEAST_COST)

    def refinements(self, task: Task) -> dict[str, Callable[[], Fitted | None]]:
        """Offer the fine-tuned encoder, if the settings ask for it."""
        if self.name != FIRST or task.plan.model.tune_encoder is not True:
            return {}
        return {"tuned encoder": partial(self._tuned, task)}

    def _tuned(self, task: Task) -> Fitted | None:
        from docstrata.members.encoder.tuning import fit_tuned  # prediction needs no torch

        tuned = fit_tuned(self.encoder, task)
        if tuned is None:
            return None
        encoder, head, validation_scores = tuned
        return Fitted(EncoderMember(encoder, head, columns=None), validation_scores)

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        """Open the member from a model folder's files. Its graph is loaded when a text first needs it."""
        encoder = Encoder(encoder_files(files, cls.name), setup.settings.encoder_pieces)
        encoder.run_on(setup.device)
        head = Head.from_bytes(files[file_name(cls.name, HEAD)])
        if cls.name == CONTRASTIVE or (cls.name == FIRST and setup.settings.tune_encoder is True):
            return cls(encoder, head, columns=None)
        first_width = Card.model_validate_json(files[CARD]).width
        return cls(encoder, head, stored_columns(cls.name, encoder.card.width, first_width))

    def files(self) -> dict[str, bytes]:
        """Return the graph, the tokenizer, the card and the head."""
        files = self.encoder.files | {HEAD: self.head.to_bytes()}
        return {file_name(self.name, name): content for name, content in files.items()}

    def scores(self, documents: Documents) -> np.ndarray:
        """Return the head's scores of the documents' vectors, as [documents, labels]."""
        return self.head.scores(self.vectors(documents))

    def vectors(self, documents: Documents) -> np.ndarray:
        """Return [documents, width]. The vectors that a stage stored are the frozen encoders'."""
        if documents.encoder_vectors is not None and not self.is_tuned:
            return documents.encoder_vectors[:, self.columns]
        return documents.once(self.encoder, lambda: self.encoder.vectors(documents.tokens))

    def embeddings(self, documents: Documents) -> np.ndarray | None:
        """Return the last layer's part of the vectors. Only the first encoder gives a stack its vectors."""
        if self.name != FIRST:
            return None
        return np.hsplit(self.vectors(documents), self.encoder.card.layers)[-1]

    def readable(self, documents: Documents) -> np.ndarray:
        """Tell which documents have any token, since the encoder can read even an unknown word."""
        return pc.list_value_length(documents.tokens["words"]).to_numpy() > 0

    def attribution(self, documents: Documents) -> Attribution:
        """Read the documents token by token first, since that pass also gives their vectors."""
        self._token_shares(documents)
        return super().attribution(documents)

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        """Return each token's part of its document's scores times `directions`, [documents, labels]."""
        token_documents = pc.list_parent_indices(documents.tokens["words"].combine_chunks()).to_numpy()
        return np.einsum("ij,ij->i", self._token_shares(documents), directions[token_documents])

    def _token_shares(self, documents: Documents) -> np.ndarray:
        """Return [all tokens, labels], and leave the documents their vectors."""

        def read() -> np.ndarray:
            results = self.encoder.on_threads(self._read_by_token, detokenize(documents.tokens))
            vectors, shares = zip(*results, strict=True)
            documents.once(self.encoder, lambda: np.array(vectors))
            return np.fromiter(shares, object, len(shares))  # `once` keeps one row for each document

        return np.concatenate(documents.once((self, "by token"), read).tolist())

    def _read_by_token(self, document: Detokenized) -> tuple[np.ndarray, np.ndarray]:
        """Return the document's vector, and each token's share of its scores.

        What all the states have in common goes equally to each word that was read. If it went to each
        piece, an address or any other long word would seem to matter most.
        """
        vector, pieces, ends = self.encoder.shares(document.text)
        shares = np.zeros((len(document.ends), len(self.biases)))
        if not len(ends):
            return vector, shares

        weights = self.head.linear_weights(vector)
        piece_scores = pieces @ weights
        piece_tokens = np.searchsorted(document.ends, ends)
        np.add.at(shares, piece_tokens, piece_scores - piece_scores.mean(0))
        read_tokens = np.unique(piece_tokens)
        shares[read_tokens] += (vector - self.head.centre) @ weights / len(read_tokens)
        return vector, shares


class SecondEncoder(EncoderMember):
    """It is another frozen encoder. The first stays beside it, to tell which texts are unfamiliar."""

    name = SECOND
    needs = FIRST


class ThirdEncoder(SecondEncoder):
    """It is one more frozen encoder."""

    name = THIRD


class ContrastiveEncoder(SecondEncoder):
    """It is a copy of a frozen encoder, tuned to put each text near its label's name and other examples."""

    name = CONTRASTIVE

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        """Tune the copy, and fit its head. Copies that never saw a fold give that fold's scores."""
        from docstrata.members.encoder.contrastive import fit_contrastive  # prediction needs no torch

        encoder, head, held_out = fit_contrastive(task)
        member = cls(encoder, head, columns=None)
        member._set_cost(task)
        return Fitted(member, held_out_scores=held_out)


FURTHER_ENCODERS = {kind.name: kind for kind in (SecondEncoder, ThirdEncoder, ContrastiveEncoder)}
