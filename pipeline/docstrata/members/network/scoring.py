"""Run a network over documents without training it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch

from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network, Output
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import from_all, process_share
from docstrata.system.memory import shrinking_budgets

# A CPU is quickest on what fits its cache; a GPU on as much as it can be given.
TOKEN_BUDGETS = {"cpu": 20_000, "cuda": 200_000}


@torch.no_grad()
def predict_outputs(
    network: Network, backend: ReferenceBackend, corpus: EncodedDocuments, documents: np.ndarray
) -> Iterator[Output]:
    """Yield an output for each batch, in the documents' order. A batch that exhausts memory is split."""
    network.eval()
    device = network.vectors.device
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
    """Return [documents, labels], for one document or more. Under torchrun, the processes share the work."""
    # Every batch is queued before any is fetched, since fetching waits for the device.
    queued = [output.logits for output in predict_outputs(network, backend, corpus, process_share(documents))]
    by_process = from_all([logits.cpu().numpy() for logits in queued])
    return np.concatenate([logits for batches in by_process for logits in batches])


def mean_logits(
    networks: Sequence[Network], backend: ReferenceBackend, corpus: EncodedDocuments, documents: np.ndarray
) -> np.ndarray:
    """Return the mean of the networks' logits, [documents, labels]."""
    return np.mean([predict_logits(network, backend, corpus, documents) for network in networks], 0)
