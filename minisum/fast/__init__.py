"""Everything that depends on the hardware. It is applied to a model from outside, and plain PyTorch is the fallback."""

import os
from pathlib import Path

# Each large tensor is fresh memory, which Linux hands over 4 KB at a time unless it is asked for huge pages. torch asks
# if this variable is set when it makes its first tensor.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# oneDNN, which multiplies in bf16 and int8, keeps a kernel for each of the last 1,024 shapes, and torch keeps as many
# again. Texts come in all lengths, so that is a gigabyte of kernels that are never used again.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "192")
