"""Documents turned into ids once, on all cores, and kept in a memory-mapped file, so a corpus may outgrow memory."""

import gc
import os
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from signal import SIG_IGN, SIGINT, signal

import numpy as np

from minisum.data.documents import Document

Example = Sequence[list[int]]  # a task's fields for one document: its tokens, its labels...
Prepare = Callable[[Document], Example]
CHUNK = 128  # documents sent to a worker at a time


class Examples:
    """`ids` holds every field of every example end to end, and `lengths[i, f]` is the length of example i's field f."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.lengths = ids, lengths
        self.ends = lengths.cumsum().reshape(lengths.shape)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Example:
        return [self.ids[end - length : end].tolist() for end, length in zip(self.ends[index], self.lengths[index])]

    @classmethod
    def of(cls, documents: Iterable[Document], prepare: Prepare) -> "Examples":
        """A few documents, prepared in memory."""
        examples = [prepare(document) for document in documents]
        ids = np.fromiter(chain.from_iterable(chain.from_iterable(examples)), np.int32)
        return cls(ids, np.array([[len(field) for field in example] for example in examples], np.int64))

    @classmethod
    def open(cls, folder: Path) -> "Examples":
        return cls(np.memmap(folder / "ids", np.int32, "r"), np.load(folder / "lengths.npy"))


def write_examples(folder: Path, documents: Iterable[Document], prepare: Prepare) -> None:
    """Write what `Examples.open` reads."""
    lengths, fields = array("q"), 1
    with (folder / "ids").open("wb") as file:
        for chunk in _prepare_chunks(iter(documents), prepare):
            file.write(chunk.ids.data)
            lengths.frombytes(chunk.lengths.tobytes())
            fields = chunk.lengths.shape[1]
    np.save(folder / "lengths.npy", np.array(lengths).reshape(-1, fields))


_worker_prepare: Prepare


def _start_worker(prepare: Prepare) -> None:
    global _worker_prepare
    _worker_prepare = prepare
    gc.freeze()  # or each collection would walk, and so copy, all of the parent's objects
    signal(SIGINT, SIG_IGN)  # Ctrl-C is the parent's to answer


def _work(documents: list[Document]) -> Examples:
    return Examples.of(documents, _worker_prepare)


def _prepare_chunks(documents: Iterator[Document], prepare: Prepare) -> Iterator[Examples]:
    chunks = iter(lambda: list(islice(documents, CHUNK)), [])
    # A small corpus is done before workers could start. They are forked, which is safe on Linux alone.
    for chunk in islice(chunks, 2) if sys.platform == "linux" else chunks:
        yield Examples.of(chunk, prepare)
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
        with ProcessPoolExecutor(cores, get_context("fork"), _start_worker, (prepare,)) as pool:
            waiting: deque[Future[Examples]] = deque()
            for chunk in chunks:
                waiting.append(pool.submit(_work, chunk))
                if len(waiting) > 2 * cores:  # read no further ahead, or the corpus piles up in memory
                    yield waiting.popleft().result()
            for future in waiting:
                yield future.result()
