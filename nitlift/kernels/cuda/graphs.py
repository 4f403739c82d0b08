"""Replaying many small torch operations as one CUDA graph, since launching them takes longer than running them."""

from collections.abc import Callable, Sequence
from threading import Lock

import torch
from torch import Tensor


def captured(function: Callable[[Tensor], Sequence[Tensor]], example: Tensor) -> Callable[[Tensor], list[Tensor]]:
    """Replays `function` on inputs of the example's shape. Only its first call may copy from the CPU."""
    given, graph, lock = example.clone(), torch.cuda.CUDAGraph(), Lock()
    function(given)  # lets cuDNN choose its kernels
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # other threads are copying frames
        results = function(given)

    def replay(planes: Tensor) -> list[Tensor]:
        with lock:
            given.copy_(planes)
            graph.replay()
            return [result.clone() for result in results]

    vars(replay)["keep_alive"] = function  # the graph reads its weights and constants by address
    return replay
