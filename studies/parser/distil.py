"""Teach the fast parser with the strong one: python -m studies.parser.distil START TEACHER WEIGHTS"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.discourse.features import UNKNOWN_WORD, WORD, normalize
from docstrata.discourse.network import Network
from docstrata.discourse.parser import Parser
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.system.console import command_line, log
from docstrata.system.errors import UserError
from studies.parser import gum, unlabelled
from studies.parser.documents import Document
from studies.parser.objective import Objective, across_batch, batch_nodes, stored_states
from studies.parser.settings import StudentSettings
from studies.parser.train import (
    all_tags,
    altered,
    choose_documents,
    fit,
    gold_batches,
    n_tokens,
    seeded,
    shuffled_batches,
)


class Imitation(Objective):
    """On a batch that the teacher annotated, match its probabilities and its token states."""

    settings: StudentSettings

    def __init__(
        self,
        parser: Parser,
        teacher: Parser,
        tags: np.ndarray,
        settings: StudentSettings,
        random: np.random.Generator,
    ) -> None:
        super().__init__(parser, tags, settings, random)
        if teacher.labels != parser.labels:
            raise UserError(
                "the teacher and the student have different labels; train both on the same documents"
            )
        self.teacher = teacher
        self.to_teacher = nn.Linear(
            2 * parser.network.sizes.token_width, 2 * teacher.network.sizes.token_width
        )

    def forward(self, documents: Sequence[Document]) -> Tensor:
        """Return the batch's loss. A batch of GUM's documents, which has no states, is learnt as usual."""
        if documents[0].states is None:
            return super().forward(documents)
        # There is too much of this text to learn by heart, so no word or EDU is hidden.
        student = self.network
        teacher = self.teacher.network
        features = self._features(documents)
        states = stored_states(documents)
        edu_starts = across_batch(documents, [document.tree.edu_starts for document in documents])
        with torch.no_grad():
            wanted_boundaries = teacher.boundary_logits(states)
            teacher_edus = teacher.read_edus(features, states, wanted_boundaries, edu_starts)
            _, nodes = batch_nodes(teacher_edus, documents)
            candidates, _ = self._candidates(teacher_edus, nodes)
            wanted_splits = candidates.scores(teacher, teacher_edus).softmax(dim=1)
            wanted_labels = teacher.label_logits(teacher_edus, nodes).softmax(dim=1)

        tokens = student.read_tokens(features)
        boundaries = student.boundary_logits(tokens)
        edus = student.read_edus(features, tokens, boundaries, edu_starts)
        splits = candidates.scores(student, edus).log_softmax(dim=1).masked_fill(~candidates.is_real, 0)
        boundary_loss = functional.binary_cross_entropy_with_logits(boundaries, wanted_boundaries.sigmoid())
        state_loss = functional.mse_loss(self.to_teacher(tokens), states) / states.var(dim=0).mean()
        return (
            self.settings.boundary_weight * boundary_loss
            + self.settings.imitation_weight * state_loss
            + functional.cross_entropy(student.label_logits(edus, nodes), wanted_labels)
            - (wanted_splits * splits).sum(dim=1).mean()
        )


def with_new_words(parser: Parser, documents: Sequence[Document], settings: StudentSettings) -> Parser:
    """Return the same parser, ready to train, in which the documents' common words start as unknown ones."""
    counts = Counter(word for document in documents for word in set(map(normalize, document.words)))
    common = sorted(word for word, count in counts.items() if count >= settings.new_word_documents)
    words = list(dict.fromkeys([*parser.vocabulary, *common]))
    weights = parser.network.state_dict()
    key = f"token_embedding.tables.{WORD}"
    known = weights[key]
    n_new = len(words) + 1 - len(known)
    weights[key] = torch.cat([known, known[UNKNOWN_WORD].expand(n_new, -1)])
    network = Network(parser.network.sizes, len(words) + 1, len(parser.labels), settings.dropout)
    network.load_state_dict(weights)
    return Parser(network, words, parser.labels)


def distil(
    start: Parser,
    teacher: Parser,
    gold: Sequence[Document],
    silver: Sequence[Document],
    dev: Sequence[Document],
    settings: StudentSettings,
) -> Parser:
    """Train a copy of `start` on GUM's documents and on the `silver` ones, which the teacher annotated."""
    random = seeded(settings)
    student = with_new_words(start, [*gold, *silver], settings)
    versions = [(document, document.retokenized()) for document in gold]

    def draw_epoch() -> list[list[Document]]:
        examples = [altered(document, settings, random) for document in silver]
        batches = shuffled_batches(examples, settings.batch_tokens, random)
        batches += gold_batches(versions, settings, random)
        return [batches[index] for index in random.permutation(len(batches))]

    objective = Imitation(student, teacher, all_tags(gold), settings, random)
    return fit(objective, draw_epoch, n_tokens([*gold, *silver]), dev)


def choose_unlabelled(settings: StudentSettings) -> list[Document]:
    """Draw as many tokens of reviews and of news as the settings ask for."""
    random = np.random.default_rng(settings.seed)
    return [
        *unlabelled.sample(unlabelled.read_reviews(), settings.review_tokens, random),
        *unlabelled.sample(unlabelled.read_news(), settings.news_tokens, random),
    ]


def main(start: Path, teacher_weights: Path, weights: Path) -> None:
    """Annotate the unlabelled texts with the teacher, train the student, and save it to `weights`."""
    torch.set_num_threads(1)
    settings = StudentSettings.read()
    files = gum.read_files()
    student = Parser.load(start)
    teacher = Parser.load(with_encoder(teacher_weights))
    texts = choose_unlabelled(settings)
    log.info("annotating %d documents with %d tokens", len(texts), n_tokens(texts))
    silver = list(unlabelled.annotate(teacher, texts))
    gold = choose_documents(gum.read_split(files, "train"), settings)
    weights.parent.mkdir(parents=True, exist_ok=True)
    distil(student, teacher, gold, silver, gum.read_split(files, "dev"), settings).save(weights)


if __name__ == "__main__":
    with command_line():
        main(*map(Path, sys.argv[1:4]))
