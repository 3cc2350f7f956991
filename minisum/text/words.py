"""The words that ROUGE, the oracle and trigram blocking count.

Where the letters are ASCII they are rouge-score's: runs of letters and digits, lowercased and stemmed. rouge-score
deletes all other letters; here they count. Japanese is split by MeCab, Chinese by character, the rest at spaces.
"""

import re
import unicodedata
from collections.abc import Sequence

from minisum.text.language import HAN, KANA, is_japanese
from minisum.text.stem import stem

_UNSPACED_CHARACTER = re.compile(f"([{HAN}{KANA}])")
_STRAY_MARKS = re.compile(r"(?<!\S)[^\w\s]+")  # combining marks with no letter before them


class _WordCharacters(dict[int, int]):
    """A table for `str.translate`, filled on demand: letters, digits and their marks stay, all else is a space."""

    def __missing__(self, code: int) -> int:
        character = chr(code)
        is_mark = unicodedata.category(character) in ("Mn", "Mc") and "VARIATION" not in unicodedata.name(character)
        self[code] = code if character.isalpha() or character.isdecimal() or character == "〇" or is_mark else ord(" ")
        return self[code]


_WORD_CHARACTERS = _WordCharacters()


def words(text: str, japanese: bool | None = None) -> list[str]:
    """Split a text into words. For a part of a longer text, pass `is_japanese` of the whole.

    A sentence of kanji alone cannot be told from Chinese, and must be split as the text around it is.
    """
    if japanese is None:
        japanese = is_japanese(text)
    if japanese:
        from minisum.tokenizer import mecab_words

        text = " ".join(mecab_words(text))
    text = text.translate(_WORD_CHARACTERS)  # before NFKC, which would spell ™ and ½ out as letters and digits
    if not text.isascii():
        text = _STRAY_MARKS.sub("", unicodedata.normalize("NFKC", text))
        if not japanese:
            text = " ".join(_UNSPACED_CHARACTER.split(text))
    return list(map(stem, text.lower().split()))


def words_of_each(texts: Sequence[str]) -> list[list[str]]:
    """The words of each part of one document."""
    japanese = is_japanese("\n".join(texts))
    return [words(text, japanese) for text in texts]
