"""Recording a function's CUDA kernels once, to launch them all at a stroke ever after."""

from collections.abc import Callable

import torch

from minisum.messages import notice


def capture(step: Callable[[], None], reset: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """A function that does what `step` does: its graph, or `step` itself where none can be made."""
    if device.type != "cuda":
        return step
    try:
        with torch.cuda.device(device):
            side = torch.cuda.Stream()
            reset()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # a first run lets the libraries allocate, which they cannot while recorded
                step()
            torch.cuda.current_stream().wait_stream(side)
            reset()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side):
                step()
        return graph.replay
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        notice(f"Decoding without a CUDA graph, which failed here: {str(error).splitlines()[0]}")
        return step
