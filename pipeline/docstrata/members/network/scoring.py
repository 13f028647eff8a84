"""Run a network over documents without training it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch

from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network, Output
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import from_all, own_part
from docstrata.system.memory import shrinking_budgets

# A CPU is quickest on what fits its cache; a GPU on as much as it can be given.
TOKEN_BUDGETS = {"cpu": 20_000, "cuda": 200_000}


@torch.no_grad()
def predict_outputs(
    network: Network, backend: ReferenceBackend, corpus: EncodedDocuments, documents: np.ndarray
) -> Iterator[Output]:
    """An output for each batch, in the documents' order."""
    device = network.vectors.device
    network.eval()
    budget = TOKEN_BUDGETS[device.type]
    for whole in corpus.within_budget(documents, budget):
        for smaller in shrinking_budgets(budget, corpus.word_counts[whole]):
            with suppress(torch.OutOfMemoryError):
                parts = corpus.within_budget(whole, smaller)
                outputs = [network(corpus.batch(part).to(device), backend) for part in parts]
                break
        yield from outputs


def predict_logits(
    network: Network, backend: ReferenceBackend, corpus: EncodedDocuments, documents: np.ndarray
) -> np.ndarray:
    """[documents, labels], for one document or more. Under torchrun, the processes share the work."""
    own = [output.logits for output in predict_outputs(network, backend, corpus, own_part(documents))]
    by_process = from_all([logits.cpu().numpy() for logits in own])
    return np.concatenate([each for part in by_process for each in part])
