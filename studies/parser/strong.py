"""Train the strong parser on GUM, over a frozen encoder: python -m studies.parser.strong WEIGHTS"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from docstrata.discourse.parser import Parser
from docstrata.discourse.pretrained import Source, TokenEncoder
from docstrata.members.encoder.for_parser import encoder_files
from docstrata.system.console import command_line, log
from studies.parser import gum
from studies.parser.documents import Document
from studies.parser.objective import Objective, stored_states
from studies.parser.settings import StrongSettings
from studies.parser.train import all_tags, choose_documents, fit, gold_batches, n_tokens, new_parser, seeded


class RememberingEncoder(TokenEncoder):
    """Training and scoring read the same texts many times."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, *encoder_files(source))
        self.known: dict[tuple[tuple[str, ...], bytes], np.ndarray] = {}

    def states(self, words: Sequence[str], breaks: np.ndarray) -> np.ndarray:
        if (key := (tuple(words), breaks.tobytes())) not in self.known:
            self.known[key] = super().states(words, breaks)
        return self.known[key]


class StrongObjective(Objective):
    settings: StrongSettings

    def _encoder_states(self, documents: Sequence[Document]) -> Tensor:
        """Drops the same dimensions of all a batch's tokens, so that an EDU's mean cannot restore them."""
        assert self.network.projection is not None
        states, mean = stored_states(documents), self.network.projection.mean
        chance = self.settings.state_dropout
        return torch.lerp(mean, states, (torch.rand(len(mean)) >= chance) / (1 - chance))


def encoded(document: Document, encoder: TokenEncoder) -> Document:
    """A subtree keeps the states that its tokens have in the whole document."""
    cased, lower = (
        encoder.states(version.words, version.breaks()).astype(np.float16)
        for version in (document, document.lower_cased())
    )
    return replace(document, states=cased, lower_states=lower)


def train(documents: Sequence[Document], dev: Sequence[Document], settings: StrongSettings) -> Parser:
    encoder = RememberingEncoder(settings.encoder)
    log.info("encoding %d documents", len(documents))
    versions = [(encoded(each, encoder), encoded(each.retokenized(), encoder)) for each in documents]
    encoder.known.clear()

    random = seeded(settings)
    parser = new_parser(documents, settings, encoder)
    projection = parser.network.projection
    assert projection is not None
    deviation, mean = torch.std_mean(stored_states([original for original, _ in versions]), dim=0)
    projection.mean, projection.deviation = mean, deviation
    objective = StrongObjective(parser, all_tags(documents), settings, random)
    return fit(objective, partial(gold_batches, versions, settings, random), n_tokens(documents), dev)


def main(weights: Path) -> None:
    torch.set_num_threads(1)
    settings, files = StrongSettings.read(), gum.read_files()
    documents = choose_documents(gum.read_split(files, "train"), settings)
    weights.parent.mkdir(parents=True, exist_ok=True)
    train(documents, gum.read_split(files, "dev"), settings).save(weights)


if __name__ == "__main__":
    with command_line():
        main(Path(sys.argv[1]))
