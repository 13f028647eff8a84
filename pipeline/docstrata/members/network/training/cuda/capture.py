"""Record and replay a CUDA graph. This is the only part of a graphed step that needs a GPU."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

Step = Callable[[], Tensor]


class Recorder(Protocol):
    """A recorder turns a step into a function that repeats its work on the same memory."""

    def warm_up(self, step: Step) -> Tensor:
        """Run the step, so that whatever it compiles or allocates on first use is ready."""

    def record(self, step: Step) -> Step:
        """Return a replay of the step, without running it. Any later replay may overwrite its result."""


class CudaRecorder:
    """This records on one side stream, into one memory pool that all its graphs share."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        # A step keeps nothing in the pool for a later one, so graphs can share it and run in any order.
        self.pool = torch.cuda.graph_pool_handle()

    def warm_up(self, step: Step) -> Tensor:
        """Run the step on the stream that will record, because cuBLAS keeps a workspace for each stream."""
        current = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(current)
        try:
            with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
                return step()
        finally:
            current.wait_stream(self.stream)

    def record(self, step: Step) -> Step:
        """Capture the step as a graph. If that fails, leave the stream and the generator as they were."""
        generator = torch.cuda.default_generators[self.device.index]
        untouched = generator.clone_state()
        try:
            # A failed capture does not restore the current stream; the outer context does.
            with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                    result = step()
        except Exception:
            # It also leaves the generator in capture mode, in which eager dropout raises.
            generator.graphsafe_set_state(untouched)
            raise

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay
