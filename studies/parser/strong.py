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
    """It keeps every text's states, since training and scoring read the same texts many times."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, *encoder_files(source))
        self.known: dict[tuple[tuple[str, ...], bytes], np.ndarray] = {}

    def states(self, words: Sequence[str], breaks: np.ndarray) -> np.ndarray:
        """Return the tokens' states, and encode them only the first time."""
        key = (tuple(words), breaks.tobytes())
        if key not in self.known:
            self.known[key] = super().states(words, breaks)
        return self.known[key]


class StrongObjective(Objective):
    """It also gives the network the encoder's stored states, with dropout."""

    settings: StrongSettings

    def _encoder_states(self, documents: Sequence[Document]) -> Tensor:
        """Drop the same dimensions of all a batch's tokens, so that an EDU's mean cannot restore them."""
        assert self.network.projection is not None
        states = stored_states(documents)
        mean = self.network.projection.mean
        chance = self.settings.state_dropout
        return torch.lerp(mean, states, (torch.rand(len(mean)) >= chance) / (1 - chance))


def encoded(document: Document, encoder: TokenEncoder) -> Document:
    """Add the encoder's states. A subtree keeps those that its tokens have in the whole document."""
    cased = encoder.states(document.words, document.breaks()).astype(np.float16)
    lower = encoder.states(document.lower_cased().words, document.breaks()).astype(np.float16)
    return replace(document, states=cased, lower_states=lower)


def train(documents: Sequence[Document], dev: Sequence[Document], settings: StrongSettings) -> Parser:
    """Encode the documents once, and train a new parser on their standardised states."""
    encoder = RememberingEncoder(settings.encoder)
    log.info("encoding %d documents", len(documents))
    versions = [
        (encoded(document, encoder), encoded(document.retokenized(), encoder)) for document in documents
    ]
    encoder.known.clear()

    random = seeded(settings)
    parser = new_parser(documents, settings, encoder)
    projection = parser.network.projection
    assert projection is not None
    deviation, mean = torch.std_mean(stored_states([original for original, _ in versions]), dim=0)
    projection.mean = mean
    projection.deviation = deviation
    objective = StrongObjective(parser, all_tags(documents), settings, random)
    return fit(objective, partial(gold_batches, versions, settings, random), n_tokens(documents), dev)


def main(weights: Path) -> None:
    """Train with the settings in params.yaml, and save the parser to `weights`."""
    torch.set_num_threads(1)
    settings = StrongSettings.read()
    files = gum.read_files()
    documents = choose_documents(gum.read_split(files, "train"), settings)
    weights.parent.mkdir(parents=True, exist_ok=True)
    train(documents, gum.read_split(files, "dev"), settings).save(weights)


if __name__ == "__main__":
    with command_line():
        main(Path(sys.argv[1]))
