"""Run the whole training step as a CUDA graph, with one for each bucket of batch sizes.

Nothing here waits for the device, except a bucket's first step. So the host builds and queues
later batches while the device works on earlier ones.
"""

import logging
from functools import partial

import numpy as np
from torch import Tensor

from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.buckets import Bucket
from docstrata.members.network.training.cuda.capture import CudaRecorder, Recorder, Step
from docstrata.members.network.training.cuda.snapshot import Snapshot
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.gpu.checked import describe
from docstrata.ragged.gpu.limits import WIDEST_HIDDEN
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import n_processes
from docstrata.targets import DEFAULT_TARGET, Target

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
        settings: TrainSettings,
        recorder: Recorder,
        target: Target = DEFAULT_TARGET,
    ) -> None:
        super().__init__(network, backend, settings, target)
        self.recorder = recorder
        self.failed = False
        self.graphs: dict[Bucket, tuple[Tensor, Step]] = {}  # the buffer that each reads, and its replay

    def step(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        """Train on one batch by its bucket's graph, or eagerly if no graph can hold it."""
        has_integer_truth = labels.dtype == np.int64  # a bucket has room for one integer for each document
        is_within_budget = corpus.word_counts[documents].sum() <= self.token_budget
        if self.failed or not has_integer_truth or not is_within_budget:
            return super().step(corpus, labels, weights, documents)

        batch = corpus.batch(documents)
        shares = weights[documents] / len(documents)
        bucket = Bucket.holding(batch)
        packed = bucket.pack(batch, labels[documents], shares, pinned=self.device.type == "cuda")
        if bucket in self.graphs:
            buffer, replay = self.graphs[bucket]
            buffer.copy_(packed, non_blocking=True)
            return replay().clone()
        loss = self._first_step(bucket, packed)
        if loss is None:
            return super().step(corpus, labels, weights, documents)
        return loss

    def padded_step(self, bucket: Bucket, buffer: Tensor) -> Tensor:
        """Take the step that a graph holds. Whatever depends on the batch is computed from the buffer."""
        self.optimizer.zero_grad()
        batch, truth, shares = bucket.unpack(buffer)
        loss = self.add_gradients(batch, truth, shares)
        self.update()
        # The gradients live in the graphs' shared pool, where nothing may outlast a step.
        self.optimizer.zero_grad()
        return loss

    def _first_step(self, bucket: Bucket, packed: Tensor) -> Tensor | None:
        """Capture the bucket's graph and take one step by it. On a failure, take no step and return None."""
        before = None
        try:
            before = Snapshot(self.optimizer, self.device)  # a copy of every weight, which may not fit
            return self._capture_and_compare(bucket, packed.to(self.device), before)
        except Exception as failure:  # compilers and drivers raise many types
            log.warning("CUDA graphs failed (%s); taking slower eager steps", describe(failure))
        self.failed = True
        self.graphs.clear()
        if before is not None:
            before.restore()
        return None

    def _capture_and_compare(self, bucket: Bucket, buffer: Tensor, before: Snapshot) -> Tensor:
        step = partial(self.padded_step, bucket, buffer)
        backend_name = self.backend.name
        expected = {"loss": self.recorder.warm_up(step), **before.changes()}
        if self.backend.name != backend_name:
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


def make_stepper(
    network: Network, backend: ReferenceBackend, settings: TrainSettings, target: Target = DEFAULT_TARGET
) -> Stepper:
    """Return a stepper that uses CUDA graphs if the step can be captured, and an eager one if not."""
    uses_triton = network.vectors.is_cuda and backend.name == "triton"
    if uses_triton and can_capture(network.settings) and n_processes() == 1:
        return GraphStepper(network, backend, settings, CudaRecorder(network.vectors.device), target)
    return Stepper(network, backend, settings, target)


def can_capture(model: ModelSettings) -> bool:
    """Tell whether a graph can hold this model's training step."""
    if model.transformer or model.paragraph_vector or model.subword_vectors:
        return False  # a bucket has no room for extras
    if model.kmax:
        return False  # batch norm would count the padding
    if model.hidden > WIDEST_HIDDEN:
        return False  # cuDNN needs the lengths on the host
    return model.units != "characters"
