"""Choose between eager training steps and CUDA graphs."""

from typing import TYPE_CHECKING

from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.capture import CudaRecorder
from docstrata.members.network.training.cuda.graphs import GraphStepper, warn_of_eager_steps
from docstrata.members.network.training.cuda.trial import graph_failure
from docstrata.members.network.training.step import Losses, Stepper, cross_entropy
from docstrata.ragged.gpu.limits import WIDEST_HIDDEN
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.distributed import n_processes

if TYPE_CHECKING:
    from docstrata.config.sections import ModelSettings, TrainSettings


def make_stepper(
    network: Network, backend: ReferenceBackend, settings: "TrainSettings", losses: Losses = cross_entropy
) -> Stepper:
    """Return a stepper that uses CUDA graphs if they have worked in a child process, or else an eager one."""
    if backend.name == "triton" and can_capture(network.settings) and n_processes() == 1:
        failure = graph_failure(network, settings)
        if failure is None:
            return GraphStepper(network, backend, settings, CudaRecorder(network.vectors.device), losses)
        warn_of_eager_steps(failure)
    return Stepper(network, backend, settings, losses)


def can_capture(model: "ModelSettings") -> bool:
    """Tell whether a graph can hold this model's training step."""
    if model.transformer or model.paragraph_vector or model.subword_vectors:
        return False  # a bucket has no room for extras
    if model.kmax:
        return False  # batch norm would count the padding
    if model.hidden > WIDEST_HIDDEN:
        return False  # cuDNN needs the lengths on the host
    return model.units != "characters"
