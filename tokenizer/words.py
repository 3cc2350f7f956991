"""BERT's word splitting (its "basic tokenizer"): words end at white space, and each punctuation mark is a word.

Where Google's code and transformers differ, this follows transformers: private-use characters are deleted, and
letters are lowercased one at a time, so that a final Σ gives σ.
"""

import string
import unicodedata
from typing import Any

from .base import Memo

# Chinese characters, as first and last code point. Kana and Hangul are not among them.
_IDEOGRAPHS = [
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2B81F),
    (0x2B920, 0x2CEAF),
    (0x2F800, 0x2FA1F),
]


class BertWords:
    """Splits text into words. Every rule concerns one character, so one `str.translate` applies them all."""

    def __init__(self, lowercase: bool, strip_accents: bool, split_ideographs: bool = True) -> None:
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.split_ideographs = split_ideographs
        self._table = Memo(self._rewrite)

    def chunks(self, text: str) -> list[str]:
        """Cut `text` cheaply at places where a word surely ends."""
        return text.split(" ")

    def words(self, chunk: str) -> list[str]:
        return chunk.translate(self._table).split()

    def settings(self) -> dict[str, Any]:
        return {
            "tokenizer_class": "BertTokenizer",
            "do_lower_case": self.lowercase,
            "strip_accents": self.strip_accents,
            "tokenize_chinese_chars": self.split_ideographs,
        }

    def _rewrite(self, code: int) -> str:
        """What a character becomes: nothing, its plain form, or that between spaces if it is a word by itself."""
        text = chr(code)
        if text in "\t\n\r":
            return " "
        if text == "\ufffd" or unicodedata.category(text) in ("Cc", "Cf", "Co", "Cs"):
            return ""
        if self.strip_accents:
            text = "".join(part for part in unicodedata.normalize("NFD", text) if unicodedata.category(part) != "Mn")
        if self.lowercase:
            text = text.lower()
        if self.split_ideographs and any(first <= code <= last for first, last in _IDEOGRAPHS):
            return f" {text} "
        return "".join(f" {part} " if _is_punctuation(part) else part for part in text)


def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")
