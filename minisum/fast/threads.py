"""Running many small batches on a CPU. Cores that share one product wait for each other at every operator, and all of
them wait for Python. Cores that each take a batch of their own do neither.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Output = TypeVar("Output")
ITEMS_EACH = 3  # with fewer, the wait for the last worker costs more than the rest saves


def side_by_side(compute: Callable[[Item], Output], items: Sequence[Item], device: torch.device) -> Iterator[Output]:
    """`map(compute, items)` without gradients, with torch's threads shared out among workers."""
    threads = torch.get_num_threads() if device.type == "cpu" else 1
    most = max(len(items) // ITEMS_EACH, 1)
    workers = max(count for count in range(1, threads + 1) if threads % count == 0 and count <= most)
    in_bf16 = torch.is_autocast_enabled("cpu")

    def work(item: Item) -> Output:
        with torch.inference_mode(), torch.autocast("cpu", enabled=in_bf16):  # each thread has modes of its own
            return compute(item)

    if workers == 1:
        yield from map(work, items)
        return
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            yield from pool.map(work, items)
    finally:
        torch.set_num_threads(threads)
