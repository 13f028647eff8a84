"""One update of the weights."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from docstrata.config.sections import TrainSettings
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.objective import document_norms, worst_noise
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import SharedGradients, n_processes, own_part
from docstrata.system.memory import shrinking_budgets
from docstrata.targets import DEFAULT_TARGET, Target

# A warm-up counts this share of training as done at the start, or the first step would move nothing.
FIRST_STEP = 0.002


class Stepper:
    """Runs training steps eagerly, on the network's device."""

    def __init__(
        self,
        network: Network,
        backend: ReferenceBackend,
        settings: TrainSettings,
        target: Target = DEFAULT_TARGET,
    ) -> None:
        self.network, self.backend, self.settings, self.target = network, backend, settings, target
        self.device = network.vectors.device
        self.token_budget = settings.token_budget  # lowered for good once memory has run out
        self.shared = SharedGradients(network) if n_processes() > 1 else None
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        slow = {id(each) for each in network.pretrained_parameters()} if settings.pretrained_lr else set()
        groups: list[dict[str, Any]] = [
            {"params": parameters, "lr": rate, "peak": rate}
            for is_slow, rate in ((False, settings.lr), (True, settings.pretrained_lr))
            if (parameters := [each for each in self.parameters if (id(each) in slow) == is_slow])
        ]
        if (
            settings.schedule != "constant" or settings.warmup
        ):  # a CUDA graph would keep a float as it first saw it
            groups = [group | {"lr": torch.tensor(group["lr"], device=self.device)} for group in groups]
        self.optimizer = (
            torch.optim.Adam(groups, fused=True)
            if settings.optimizer == "adam"
            else torch.optim.SGD(groups, momentum=settings.momentum, fused=True)
        )

    def set_learning_rate(self, done: float) -> None:
        """Set the learning rate for the step at which this share of training is done."""
        share = 1 - done if self.settings.schedule == "linear" else 1
        if self.settings.warmup:
            share *= min(1, (done + FIRST_STEP) / self.settings.warmup)
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(group["peak"] * share)

    def run(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, batches: Iterable[np.ndarray]
    ) -> Iterable[Tensor]:
        """Train on each batch of document indices, and yield its mean loss without waiting for the device.

        `labels` and `weights` have an entry per document of the corpus.
        """
        self.network.train()
        for documents in batches:
            yield self.step(corpus, labels, weights, documents)

    def step(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        for budget in shrinking_budgets(self.token_budget, corpus.word_counts[documents]):
            self.token_budget = budget
            with suppress(torch.OutOfMemoryError):
                total = self._add_parts(corpus, labels, weights, documents)
                break
        if self.shared is not None:
            self.shared.add_up(total)
        self.update()
        return total

    def _add_parts(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.device)
        for part in corpus.within_budget(own_part(documents), self.token_budget):
            targets = torch.from_numpy(labels[part]).to(self.device, non_blocking=True)
            shares = torch.from_numpy(weights[part] / len(documents)).to(self.device, non_blocking=True)
            total += self.add_gradients(corpus.batch(part).to(self.device), targets, shares)
        return total

    def add_gradients(self, batch: Batch, targets: Tensor, shares: Tensor) -> Tensor:
        """Returns the loss, in which each document counts by its share."""

        def descend(vectors: Tensor | None) -> Tensor:
            logits = self.network(batch, self.backend, vectors).logits
            loss = (self.target.losses(logits, targets, self.settings) * shares).sum()
            loss.backward()
            return loss.detach()

        with tensor_cores(self.device):
            if not self.settings.adversarial or not len(batch.words):
                return descend(None)
            vectors = self.backend.gather(self.network.read(batch))
            clean = vectors.detach().requires_grad_()
            loss = descend(clean)
            assert clean.grad is not None
            owners = self.network.row_documents(batch)
            norm: Any = self.settings.adversarial
            if cap := self.settings.adversarial_cap:
                # Under noise that drowns a short text or weak vectors, the best output is a constant.
                norm = (cap * document_norms(clean.detach(), owners, len(batch.documents))).clamp(max=norm)
            noise = worst_noise(clean.grad, owners, len(batch.documents), norm)
            # Both passes add to the gradient of `clean`, which then goes to the table once.
            descend(noise.add_(clean if vectors.requires_grad else vectors))
            if vectors.requires_grad:
                vectors.backward(clean.grad)
        return loss

    def update(self) -> None:
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        self.optimizer.step()


@contextmanager
def tensor_cores(device: torch.device) -> Iterator[None]:
    """TF32 matrix products on a GPU, leaving the process's own setting as it was."""
    products = torch.backends.cuda.matmul
    if device.type != "cuda" or (before := products.fp32_precision) == "tf32":
        yield
        return
    # torch keeps two switches and raises if they disagree. The older one sets both.
    products.allow_tf32 = True
    try:
        yield
    finally:
        products.allow_tf32 = False
        products.fp32_precision = before
