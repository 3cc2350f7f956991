"""Reading and writing tensor files. Nothing in a file is executed, and no size in it is trusted.

A safetensors file is an 8-byte length, a JSON header of that length, and then the tensors' bytes:

    {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, ..., "__metadata__": {"key": "text"}}
"""

import json
import math
import mmap
import warnings
import weakref
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from minisum.messages import UserError
from minisum.weights.files import replacing

DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I64": torch.int64,
    "I32": torch.int32,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}
MAX_HEADER_BYTES = 100_000_000


def read_weights(folder: Path) -> dict[str, Tensor]:
    if (folder / "model.safetensors").exists():
        return read_safetensors(folder / "model.safetensors")[0]
    if (folder / "pytorch_model.bin").exists():
        return read_pickled(folder / "pytorch_model.bin")
    raise UserError(f"{folder} holds no weights: it needs model.safetensors or pytorch_model.bin")


def read_pickled(path: Path) -> dict[str, Tensor]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tensors = torch.load(path, map_location="cpu", weights_only=True)  # refuses anything but plain data
    except Exception as error:  # a damaged pickle can raise almost anything
        if "not in the zipfile format" in str(error):
            raise UserError(
                f"{path} is not in the format of torch 1.6 and later, so this torch cannot read it without running "
                "code in it; if you trust it, save it again: torch.save(torch.load(FILE, weights_only=False), FILE)"
            ) from None
        tensors = None
    if not isinstance(tensors, dict) or not all(type(k) is str and isinstance(v, Tensor) for k, v in tensors.items()):
        raise UserError(f"{path} is damaged, or holds more than named tensors; use a whole copy, or model.safetensors")
    return dict(tensors)


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata. The file is mapped: a tensor takes memory from its first use until it is freed."""
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        data_start = 8 + int.from_bytes(mapped[:8], "little")
        if data_start > min(len(mapped), MAX_HEADER_BYTES):
            raise ValueError("its header is longer than the file")
        header = json.loads(mapped[8:data_start])
        metadata = dict(header.pop("__metadata__", None) or {})
        tensors, position = {}, 0
        for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            dtype, shape, (begin, end) = DTYPES[entry["dtype"]], entry["shape"], entry["data_offsets"]
            if begin != position or min(shape, default=0) < 0 or end - begin != math.prod(shape) * dtype.itemsize:
                raise ValueError(f"the size of {name!r} does not fit its shape")
            if data_start + end > len(mapped):
                raise ValueError("it is cut short")
            tensors[name] = _view(mapped, data_start + begin, end - begin, dtype).reshape(shape)
            position = end
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise UserError(f"{path} is not a whole safetensors file ({cause}); copy or download it again") from None
    return tensors, metadata


def _view(mapped: mmap.mmap, start: int, size: int, dtype: torch.dtype) -> Tensor:
    if size == 0:
        return torch.empty(0, dtype=dtype)
    array = np.frombuffer(mapped, np.uint8, size, start)
    first_page, last_page = -(-start // mmap.PAGESIZE), (start + size) // mmap.PAGESIZE  # those it shares with none
    if last_page > first_page and hasattr(mmap, "MADV_DONTNEED"):
        span = first_page * mmap.PAGESIZE, (last_page - first_page) * mmap.PAGESIZE
        weakref.finalize(array, mapped.madvise, mmap.MADV_DONTNEED, *span).atexit = False
    return torch.frombuffer(array if start % dtype.itemsize == 0 else array.copy(), dtype=dtype)


def write_safetensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    dtype_names = {dtype: name for name, dtype in DTYPES.items()}
    header: dict[str, object] = {"__metadata__": {"format": "pt", **(metadata or {})}}
    position = 0
    for name, tensor in tensors.items():
        offsets = [position, position + tensor.nbytes]
        header[name] = {"dtype": dtype_names[tensor.dtype], "shape": list(tensor.shape), "data_offsets": offsets}
        position += tensor.nbytes
    encoded = json.dumps(header).encode()
    encoded += b" " * (-(8 + len(encoded)) % 64)  # so that the data begins on a cache line
    with replacing(path) as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for tensor in tensors.values():
            file.write(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
