"""Run the whole training step as a CUDA graph, with one for each bucket of batch sizes.

Nothing here waits for the device, except a bucket's first step. So the host builds and queues
later batches while the device works on earlier ones.
"""

import logging
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.buckets import Bucket
from docstrata.members.network.training.cuda.capture import Recorder, Step
from docstrata.members.network.training.cuda.snapshot import Snapshot
from docstrata.members.network.training.step import Losses, Stepper, cross_entropy
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import describe

if TYPE_CHECKING:
    from docstrata.config.sections import TrainSettings

# A replay runs the eager step's own kernels. Only the order of atomic sums differs, but Adam turns
# that noise into a full-sized update wherever a gradient is all but zero.
TOLERANCE = 0.05

log = logging.getLogger(__name__)


class GraphStepper(Stepper):
    """This checks each graph against an eager step before use. After one failure, all steps are eager."""

    def __init__(
        self,
        network: Network,
        backend: ReferenceBackend,
        settings: "TrainSettings",
        recorder: Recorder,
        losses: Losses = cross_entropy,
    ) -> None:
        super().__init__(network, backend, settings, losses)
        self.recorder = recorder
        self.first_backend = backend.name
        self.failed = False
        self.graphs: dict[Bucket, tuple[Tensor, Step]] = {}  # the buffer that each reads, and its replay

    def step(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        """Train on one batch by its bucket's graph, or eagerly if no graph can hold it."""
        has_integer_truth = labels.dtype == np.int64  # a bucket has room for one integer for each document
        is_within_budget = corpus.word_counts[documents].sum() <= self.token_budget
        if has_integer_truth and is_within_budget and not self.failed:
            try:
                return self.graphed_step(corpus, labels, weights, documents)
            except Exception as failure:  # compilers and drivers raise many types
                warn_of_eager_steps(describe(failure))
            self.failed = True
            self.graphs.clear()
        return super().step(corpus, labels, weights, documents)

    def graphed_step(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        """Train on one batch by its bucket's graph, which is captured if need be. A failure takes no step."""
        batch = corpus.batch(documents)
        shares = weights[documents] / len(documents)
        bucket = Bucket.holding(batch)
        packed = bucket.pack(batch, labels[documents], shares, pinned=self.device.type == "cuda")
        if bucket in self.graphs:
            buffer, replay = self.graphs[bucket]
            buffer.copy_(packed, non_blocking=True)
            return replay().clone()

        self.allocate_state()
        before = Snapshot(self.optimizer, self.device)
        try:
            return self._capture_and_compare(bucket, packed.to(self.device), before)
        except Exception:
            before.restore()
            raise

    def padded_step(self, bucket: Bucket, buffer: Tensor) -> Tensor:
        """Take the step that a graph holds. Whatever depends on the batch is computed from the buffer."""
        self.optimizer.zero_grad()
        batch, truth, shares = bucket.unpack(buffer)
        loss = self.add_gradients(batch, truth, shares)
        self.update()
        # The gradients live in the graphs' shared pool, where nothing may outlast a step.
        self.optimizer.zero_grad()
        return loss

    def _capture_and_compare(self, bucket: Bucket, buffer: Tensor, before: Snapshot) -> Tensor:
        step = partial(self.padded_step, bucket, buffer)
        expected = {"loss": self.recorder.warm_up(step), **before.changes()}
        if self.backend.name != self.first_backend:
            raise RuntimeError(f"the {self.backend.name} path waits for the host")
        # The generator is restored too, so the replay drops out the same values.
        before.restore()
        replay = self._record(step)
        loss = replay().clone()
        replayed = {"loss": loss, **before.changes()}
        for kind, values in replayed.items():
            agrees = (values - expected[kind]).norm() <= TOLERANCE * expected[kind].norm()  # false for NaN
            if not agrees:
                raise RuntimeError(f"a replay and an eager step disagree on the {kind}")
        self.graphs[bucket] = (buffer, replay)
        return loss

    def _record(self, step: Step) -> Step:
        # Fused Adam computes the same either way. Capture needs the flag, and an eager step warns of it.
        for group in self.optimizer.param_groups:
            group["capturable"] = True
        try:
            return self.recorder.record(step)
        finally:
            for group in self.optimizer.param_groups:
                group["capturable"] = False


def warn_of_eager_steps(reason: str) -> None:
    """Say why training goes on without graphs."""
    log.warning("CUDA graphs failed (%s); taking slower eager steps", reason)
