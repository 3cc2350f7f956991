"""In a clone, make the top-level `tokenizer/` folder importable as `minisum.tokenizer`.

A wheel holds the folder itself in this file's place. Loading it by path means that nobody's own `tokenizer.py` is
ever mistaken for it.
"""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizer import *  # noqa: F403
else:
    _spec = importlib.util.spec_from_file_location(__name__, Path(__file__).parents[1] / "tokenizer" / "__init__.py")
    sys.modules[__name__] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
