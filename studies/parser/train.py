"""Train a parser on GUM: python -m studies.parser.train WEIGHTS [DOCUMENT_FRACTION]"""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from docstrata.discourse.features import normalize
from docstrata.discourse.network import Network
from docstrata.discourse.parser import Parser
from docstrata.discourse.pretrained import TokenEncoder
from docstrata.system.console import command_line, log
from docstrata.system.errors import UserError
from studies.parser import gum
from studies.parser.documents import Document
from studies.parser.measures import score_given_tokens
from studies.parser.objective import Objective
from studies.parser.settings import Settings

WARM_UP_FRACTION = 0.05
FINAL_RATE_FRACTION = 0.1
LARGEST_GRADIENT_NORM = 2.0
EPOCHS_BETWEEN_SCORES = 4


def choose_documents(documents: Sequence[Document], settings: Settings) -> list[Document]:
    """Draw from the chosen genres. Under one seed, a smaller fraction is a subset of a larger one."""
    known = {gum.genre(document.name) for document in documents}
    unknown = set(settings.genres) - known
    if unknown:
        raise UserError(
            f"train.genres has {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}"
        )
    allowed = [document for document in documents if gum.genre(document.name) in settings.genres]
    order = np.random.default_rng(settings.seed).permutation(len(allowed))
    return [allowed[index] for index in order[: math.ceil(settings.document_fraction * len(allowed))]]


def new_parser(
    documents: Sequence[Document], settings: Settings, encoder: TokenEncoder | None = None
) -> Parser:
    """Return an untrained parser that knows the documents' common words and all their labels."""
    counts = Counter(normalize(word) for document in documents for word in document.words)
    n_documents = Counter(word for document in documents for word in set(map(normalize, document.words)))
    words = [word for word, _ in counts.most_common() if n_documents[word] >= settings.min_word_documents]
    labels = sorted(
        {(node.nuclearity, node.relation) for document in documents for node in document.tree.nodes}
    )
    width = encoder.source.width if encoder else 0
    network = Network(settings.sizes, len(words) + 1, len(labels), settings.dropout, width)
    return Parser(network, words, labels, encoder)


def draw_examples(
    versions: Sequence[tuple[Document, Document]], settings: Settings, random: np.random.Generator
) -> Iterator[Document]:
    """Yield each document, in GUM's tokens or in ours, and a few of its subtrees, altered at random."""
    for original, retokenized in versions:
        document = retokenized if random.random() < settings.retokenized else original
        nodes = document.review_sized_nodes()
        subtrees = [
            document.subtree(nodes[index]) for index in random.permutation(len(nodes))[: settings.subtrees]
        ]
        for example in (document, *subtrees):
            yield altered(example, settings, random)


def altered(example: Document, settings: Settings, random: np.random.Generator) -> Document:
    """Lose the example's capitals or its paragraphs at random, as informal text does."""
    if random.random() < settings.lower_cased:
        example = example.lower_cased()
    if random.random() < settings.without_paragraphs:
        example = example.without_paragraphs()
    return example


def shuffled_batches(
    examples: Sequence[Document], budget: int, random: np.random.Generator
) -> list[list[Document]]:
    """Deal the examples into batches of about `budget` tokens, in a random order."""
    n_batches = math.ceil(n_tokens(examples) / budget)
    batches: list[list[Document]] = [[] for _ in range(n_batches)]
    sizes = np.zeros(n_batches)
    # Longest first into the emptiest batch, so that every step weighs about as many tokens.
    for example in sorted(examples, key=lambda example: -len(example.words) * random.uniform(0.5, 1)):
        emptiest = sizes.argmin()
        batches[emptiest].append(example)
        sizes[emptiest] += len(example.words)
    return [batches[index] for index in random.permutation(n_batches) if batches[index]]


def train(documents: Sequence[Document], dev: Sequence[Document], settings: Settings) -> Parser:
    """Train a new parser on annotated documents alone."""
    random = seeded(settings)
    objective = Objective(new_parser(documents, settings), all_tags(documents), settings, random)
    versions = [(document, document.retokenized()) for document in documents]
    return fit(objective, partial(gold_batches, versions, settings, random), n_tokens(documents), dev)


def seeded(settings: Settings) -> np.random.Generator:
    """Seed torch, and return a generator with the same seed."""
    torch.manual_seed(settings.seed)
    return np.random.default_rng(settings.seed)


def all_tags(documents: Sequence[Document]) -> np.ndarray:
    """Join the syntactic tags of the documents' tokens, as [tokens, 3]."""
    return np.concatenate([document.tags for document in documents])


def n_tokens(documents: Sequence[Document]) -> int:
    """Count the words and marks in all the documents."""
    return sum(len(document.words) for document in documents)


def gold_batches(
    versions: Sequence[tuple[Document, Document]], settings: Settings, random: np.random.Generator
) -> list[list[Document]]:
    """Draw one epoch's batches from each document's original and retokenized version."""
    return shuffled_batches(list(draw_examples(versions, settings, random)), settings.batch_tokens, random)


def fit(
    objective: Objective,
    draw_epoch: Callable[[], list[list[Document]]],
    epoch_tokens: int,
    dev: Sequence[Document],
) -> Parser:
    """Train, and return the moving average of the weights. `dev` only reports progress."""
    parser = objective.parser
    settings = objective.settings
    optimizer = torch.optim.AdamW(
        objective.parameters(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
    )
    decay = math.exp(-1 / (settings.averaged_epochs * (epoch_tokens / settings.batch_tokens)))
    average = AveragedModel(parser.network, multi_avg_fn=get_ema_multi_avg_fn(decay)).eval()
    averaged = Parser(cast(Network, average.module), list(parser.vocabulary), parser.labels, parser.encoder)

    for epoch in range(settings.epochs):
        batches = draw_epoch()
        for step, batch in enumerate(batches, start=1):
            done = (epoch + step / len(batches)) / settings.epochs
            schedule = min(done / WARM_UP_FRACTION, 1 - (1 - FINAL_RATE_FRACTION) * done)
            optimizer.param_groups[0]["lr"] = settings.learning_rate * schedule
            optimizer.zero_grad()
            objective(batch).backward()
            torch.nn.utils.clip_grad_norm_(
                objective.parameters(), LARGEST_GRADIENT_NORM, error_if_nonfinite=True
            )
            optimizer.step()
            average.update_parameters(parser.network)
        if (epoch + 1) % EPOCHS_BETWEEN_SCORES == 0:
            log.info("epoch %d of %d, dev: %s", epoch + 1, settings.epochs, score_given_tokens(averaged, dev))
    return averaged


def main(weights: Path, document_fraction: str | None = None) -> None:
    """Train with the settings in params.yaml, and save the parser to `weights`."""
    # One seed gives one file only at one thread count, and the steps are too small to gain from more.
    torch.set_num_threads(1)
    settings = Settings.read()
    if document_fraction is not None:
        settings = Settings.model_validate(dict(settings) | {"document_fraction": document_fraction})
    files = gum.read_files()
    documents = choose_documents(gum.read_split(files, "train"), settings)
    n_edus = sum(len(document.tree.edu_starts) for document in documents)
    log.info("training on %d documents with %d EDUs", len(documents), n_edus)
    weights.parent.mkdir(parents=True, exist_ok=True)
    train(documents, gum.read_split(files, "dev"), settings).save(weights)


if __name__ == "__main__":
    with command_line():
        main(Path(sys.argv[1]), *sys.argv[2:3])
