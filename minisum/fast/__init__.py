"""Everything that depends on the hardware. It is applied to a model from outside, and plain PyTorch is the fallback."""

import os
from pathlib import Path

# Each large tensor is fresh memory, which Linux hands over 4 KB at a time unless it is asked for huge pages. torch asks
# if this variable is set when it makes its first tensor.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
