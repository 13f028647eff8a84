"""Run a network over documents without training it."""

from collections.abc import Iterator

import numpy as np
import torch

from docstrata.models.network import Network, Output
from docstrata.ragged.reference import ReferencePath
from docstrata.training.encoding import EncodedDocuments

# A CPU is quickest on what fits its cache; a GPU on as much as it can be given.
TOKEN_BUDGETS = {"cpu": 20_000, "cuda": 200_000}


@torch.no_grad()
def predict_outputs(
    network: Network, path: ReferencePath, corpus: EncodedDocuments, documents: np.ndarray
) -> Iterator[Output]:
    """An output for each batch, in the documents' order."""
    device = network.vectors.device
    network.eval()
    for part in corpus.within_budget(documents, TOKEN_BUDGETS[device.type]):
        yield network(corpus.batch(part).to(device), path)


def predict_logits(
    network: Network, path: ReferencePath, corpus: EncodedDocuments, documents: np.ndarray
) -> np.ndarray:
    """[documents, labels], for one document or more."""
    return (
        torch.cat([output.logits for output in predict_outputs(network, path, corpus, documents)])
        .cpu()
        .numpy()
    )
