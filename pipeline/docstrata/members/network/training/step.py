"""Update the weights once for each batch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.adversarial import document_norms, worst_noise
from docstrata.ragged.batch import Batch
from docstrata.ragged.gpu.checked import fall_back
from docstrata.ragged.gpu.launch import KernelError
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import SharedGradients, n_processes, process_share
from docstrata.system.memory import shrinking_budgets

if TYPE_CHECKING:
    from docstrata.config.sections import TrainSettings

# A warm-up counts this share of training as done at the start, or the first step would move nothing.
FIRST_STEP = 0.002

Losses = Callable[[Tensor, Tensor], Tensor]  # from the logits and the truth to each document's loss


def cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """Return each document's loss, where the truth is one label."""
    return functional.cross_entropy(logits, truth, reduction="none")


class Stepper:
    """This runs training steps eagerly, on the network's device."""

    def __init__(
        self,
        network: Network,
        backend: ReferenceBackend,
        settings: "TrainSettings",
        losses: Losses = cross_entropy,
    ) -> None:
        self.network = network
        self.backend = backend
        self.settings = settings
        self.losses = losses
        self.device = network.vectors.device
        self.token_budget = settings.token_budget  # lowered for good once memory has run out
        self.shared = SharedGradients(network) if n_processes() > 1 else None
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimizer: torch.optim.Optimizer
        if settings.optimizer == "adam":
            self.optimizer = torch.optim.Adam(self._groups(), fused=True)
        else:
            self.optimizer = torch.optim.SGD(self._groups(), momentum=settings.momentum, fused=True)

    def _groups(self) -> list[dict[str, Any]]:
        """Return the optimiser's groups. Each holds the weights that share a learning rate."""
        settings = self.settings
        rates = dict.fromkeys(self.network.relation_parameters(), settings.relations_rate * settings.lr)
        if settings.pretrained_lr:
            rates |= dict.fromkeys(self.network.pretrained_parameters(), settings.pretrained_lr)
        by_rate: dict[float, list[torch.nn.Parameter]] = {settings.lr: []}
        for parameter in self.parameters:
            by_rate.setdefault(rates.get(parameter, settings.lr), []).append(parameter)

        groups = []
        for peak, parameters in by_rate.items():
            group: dict[str, Any] = {"params": parameters, "lr": peak, "peak": peak}
            if settings.schedule != "constant" or settings.warmup:
                # A rate that changes is a tensor, since a CUDA graph would keep a float as it first saw it.
                group["lr"] = torch.tensor(peak, device=self.device)
            groups.append(group)
        return groups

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
        """Train on one batch and return its mean loss. If memory runs out, try again in smaller parts."""
        for budget in shrinking_budgets(self.token_budget, corpus.word_counts[documents]):
            self.token_budget = budget
            with suppress(torch.OutOfMemoryError):
                self.allocate_state()
                try:
                    loss = self._add_parts(corpus, labels, weights, documents)
                except KernelError as failure:
                    self.backend = fall_back(f"a backward pass raised {failure}")
                    loss = self._add_parts(corpus, labels, weights, documents)
                break
        if self.shared is not None:
            self.shared.add_up(loss)
        self.update()
        return loss

    def allocate_state(self) -> None:
        """Give the optimiser any state that it lacks. Its own first step could not be tried again."""
        for parameter in self.parameters:
            if self.optimizer.state[parameter]:
                continue
            if self.settings.optimizer == "adam":
                self.optimizer.state[parameter] = {
                    "step": torch.zeros((), dtype=torch.float32, device=self.device),
                    "exp_avg": torch.zeros_like(parameter),
                    "exp_avg_sq": torch.zeros_like(parameter),
                }
            elif self.settings.momentum:
                self.optimizer.state[parameter] = {"momentum_buffer": torch.zeros_like(parameter)}

    def _add_parts(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        self.optimizer.zero_grad()
        loss = torch.zeros((), device=self.device)
        for part in corpus.within_budget(process_share(documents), self.token_budget):
            truth = torch.from_numpy(labels[part]).to(self.device, non_blocking=True)
            shares = torch.from_numpy(weights[part] / len(documents)).to(self.device, non_blocking=True)
            loss += self.add_gradients(corpus.batch(part).to(self.device), truth, shares)
        return loss

    def add_gradients(self, batch: Batch, truth: Tensor, shares: Tensor) -> Tensor:
        """Add to the weights' gradients, and return the loss, in which each document counts by its share."""
        with tensor_cores(self.device):
            if self.settings.adversarial and len(batch.words):
                return self._add_adversarial_gradients(batch, truth, shares)
            return self._backpropagate(batch, truth, shares, vectors=None)

    def _add_adversarial_gradients(self, batch: Batch, truth: Tensor, shares: Tensor) -> Tensor:
        """Learn from the clean vectors and then from noisy ones, and return the clean loss."""
        vectors = self.backend.gather(self.network.read(batch))
        clean = vectors.detach().requires_grad_()
        loss = self._backpropagate(batch, truth, shares, clean)
        assert clean.grad is not None

        owners = self.network.row_documents(batch)
        n_documents = len(batch.documents)
        norm: float | Tensor = self.settings.adversarial
        if self.settings.adversarial_cap:
            # Under noise that drowns a short text or weak vectors, the best output is a constant.
            caps = self.settings.adversarial_cap * document_norms(clean.detach(), owners, n_documents)
            norm = caps.clamp(max=self.settings.adversarial)
        noise = worst_noise(clean.grad, owners, n_documents, norm)

        if vectors.requires_grad:
            # Both passes add to the gradient of `clean`, which then goes to the table once.
            self._backpropagate(batch, truth, shares, noise.add_(clean))
            vectors.backward(clean.grad)
        else:
            self._backpropagate(batch, truth, shares, noise.add_(vectors))
        return loss

    def _backpropagate(self, batch: Batch, truth: Tensor, shares: Tensor, vectors: Tensor | None) -> Tensor:
        logits = self.network(batch, self.backend, vectors).logits
        loss = (self.losses(logits, truth) * shares).sum()
        loss.backward()
        return loss.detach()

    def update(self) -> None:
        """Clip the gradients if the settings ask for it, and move the weights."""
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        self.optimizer.step()


@contextmanager
def tensor_cores(device: torch.device) -> Iterator[None]:
    """Let a GPU multiply matrices in TF32 within the block, and then restore the process's setting."""
    products = torch.backends.cuda.matmul
    if device.type != "cuda" or products.fp32_precision == "tf32":
        yield
        return
    before = products.fp32_precision
    # torch keeps two switches and raises if they disagree. The older one sets both.
    products.allow_tf32 = True
    try:
        yield
    finally:
        products.allow_tf32 = False
        products.fp32_precision = before
