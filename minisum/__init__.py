"""Text summarization from scratch in PyTorch. Importing this is instant: each name loads its module on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minisum.inference.loading import load, load_tokenizer
    from minisum.messages import UserError
    from minisum.text.rouge import rouge
    from minisum.text.sentences import split_sentences
    from minisum.training.run import train

__all__ = ["UserError", "load", "load_tokenizer", "rouge", "split_sentences", "train"]

_HOMES = {
    "UserError": "messages",
    "load": "inference.loading",
    "load_tokenizer": "inference.loading",
    "rouge": "text.rouge",
    "split_sentences": "text.sentences",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'minisum' has no attribute {name!r}")
    return getattr(import_module(f"minisum.{_HOMES[name]}"), name)
