"""Attention weights and signed contributions, aligned to the source text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from docstrata.discourse.relations import RELATIONS
from docstrata.evaluation.calibration import probabilities
from docstrata.explain.explanation import Explanation, Unit, Word
from docstrata.model_folder import TrainedModel
from docstrata.models.network import Network
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferencePath
from docstrata.text.vocabulary import UNKNOWN_INDEX
from docstrata.training.encoding import EncodedDocuments

INTEGRATION_POINTS = 12
TOKEN_BUDGET = 15_000


def integrated_gradients(network: Network, path: ReferencePath, batch: Batch, classes: Tensor) -> Tensor:
    """[tokens]: shares of each document's log-odds for its class, over that of all-zero word vectors."""
    network.eval()
    for module in network.modules():
        if isinstance(module, nn.RNNBase):
            module.train()  # cuDNN has no backward pass otherwise; these layers have no dropout
    vectors = network.vectors.detach()[batch.words]
    shares = vectors.new_zeros(len(vectors))
    nodes, weights = np.polynomial.legendre.leggauss(INTEGRATION_POINTS)
    for node, weight in zip(nodes.tolist(), weights.tolist(), strict=True) if len(vectors) else ():
        with torch.enable_grad():
            scaled = (vectors * (node + 1) / 2).requires_grad_()
            logits = network(batch, path, scaled).logits
            others = logits.scatter(1, classes[:, None], -torch.inf).logsumexp(1)
            (gradient,) = torch.autograd.grad(logits.gather(1, classes[:, None]).sum() - others.sum(), scaled)
        shares += weight / 2 * (gradient * vectors).sum(1)
    return shares


def explain_documents(
    model: TrainedModel, path: ReferencePath, texts: Sequence[str], tokens: pa.Table, corpus: EncodedDocuments
) -> Iterator[Explanation]:
    """One explanation per text. `tokens` and `corpus` hold the same documents."""
    network, labels, temperature = (
        model.network.eval(),
        model.description.labels,
        model.description.temperature,
    )
    has_tree = network.settings.composer in ("tree", "root")
    for part in corpus.within_budget(np.arange(len(corpus)), TOKEN_BUDGET):
        batch = corpus.batch(part).to(network.vectors.device)
        with torch.no_grad():
            output = network(batch, path)
        chances = probabilities(output.logits.cpu().numpy(), temperature)
        shares = integrated_gradients(network, path, batch, output.logits.argmax(1)) / temperature
        word_values = zip(
            _rounded(output.word_weights, len(shares)), _rounded(shares, len(shares)), strict=True
        )
        unit_weights = iter(_rounded(output.unit_weights, len(batch.units)))

        for document, row in zip(part.tolist(), chances, strict=True):
            text, starts, ends = (
                texts[document],
                tokens["starts"][document].as_py(),
                tokens["ends"][document].as_py(),
            )
            span = slice(*corpus.word_offsets[document : document + 2])
            words = (
                Word(starts[token], ends[token], text[starts[token] : ends[token]], *next(word_values), known)  # type: ignore[arg-type]
                for token, known in zip(
                    corpus.word_tokens[span].tolist(),
                    (corpus.words[span] != UNKNOWN_INDEX).tolist(),
                    strict=True,
                )
            )
            units, indices = [], range(*corpus.unit_offsets[document : document + 2])
            edges = pairwise([*corpus.unit_tokens[indices].tolist(), len(starts)])
            for index, (first, after) in zip(indices, edges, strict=True):
                own = [next(words) for _ in range(corpus.unit_lengths[index])]
                link = (
                    (int(corpus.heads[index]), RELATIONS[corpus.relations[index]])
                    if has_tree
                    else (None, None)
                )
                total = round(sum(word.contribution for word in own), 6)
                units.append(Unit(starts[first], ends[after - 1], next(unit_weights), total, *link, own))
            yield Explanation(
                text,
                labels[row.argmax()],
                float(row.max()),
                dict(zip(labels, row.tolist(), strict=True)),
                units,
            )


def _rounded(values: Tensor | None, length: int) -> list[float | None]:
    return [None] * length if values is None else values.double().round(decimals=6).tolist()
