"""Text to ids and back."""

from .mecab import mecab_words

__all__ = ["mecab_words"]
