"""All that the worker does differently on a GPU: waiting, pinned memory, a second stream and CUDA graphs."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Step = Callable[[], Any]

# Enough for a GPU to raise its clocks.
WARM_UP_SECONDS = 0.1


class Cpu:
    """For trying the script out."""

    name = "cpu"
    has_graphs = False

    def finish(self) -> None:
        pass

    def pinned(self, tensor: Tensor) -> Tensor:
        return tensor

    def download(self, host: Tensor, tensor: Tensor) -> None:
        host.copy_(tensor)

    def graphed(self, step: Step) -> Step:
        return step

    def seconds(self, step: Step, runs: int) -> float:
        """The median time of a step and the wait for it."""

        def once() -> float:
            start = time.perf_counter()
            held = step()
            self.finish()
            seconds = time.perf_counter() - start
            del held
            return seconds

        spent = once()
        while spent < WARM_UP_SECONDS:
            spent += once()
        return statistics.median(once() for _ in range(runs))


class Cuda(Cpu):
    name = "cuda"
    has_graphs = True

    def __init__(self) -> None:
        self.cuda: Any = torch.cuda
        self.side = self.cuda.Stream()
        self.pool = self.cuda.graph_pool_handle()
        # A pool cannot be captured into again once its last graph is gone.
        self.graphs: list[Any] = []

    def finish(self) -> None:
        self.cuda.synchronize()

    def pinned(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory()

    def download(self, host: Tensor, tensor: Tensor) -> None:
        """Overlaps later work, so the caller must hold `tensor` until `finish`."""
        self.side.wait_stream(self.cuda.current_stream())
        with self.cuda.stream(self.side):
            host.copy_(tensor, non_blocking=True)

    def graphed(self, step: Step) -> Step:
        """The graphs share memory, so those whose results matter must be replayed in the order that they were made."""
        # Tuning and the libraries' workspaces cannot be captured, and some belong to a stream.
        self.finish()
        with self.cuda.stream(self.side):
            step()
        self.finish()
        graph = self.cuda.CUDAGraph()
        with self.cuda.graph(graph, pool=self.pool, stream=self.side):
            result = step()
        self.graphs.append(graph)

        def replay() -> Any:
            graph.replay()
            return result

        return replay
