"""Japanese words. Japanese is written without spaces, so MeCab finds the words with a dictionary."""

import re
import unicodedata
from functools import cache
from typing import Any

# MeCab stops at a NUL, cannot be handed half a surrogate pair, and is slow or fails on very long input.
_STRETCH = re.compile("[^\0\ud800-\udfff]{1,8000}")


@cache
def _tagger() -> Any:
    import fugashi
    import unidic_lite

    return fugashi.GenericTagger(f'-d "{unidic_lite.DICDIR}" -r "{unidic_lite.DICDIR}/mecabrc" -Owakati')


def mecab_words(text: str) -> list[str]:
    """The words of `text` after NFKC, by unidic-lite, without white space."""
    stretches = _STRETCH.findall(unicodedata.normalize("NFKC", text))
    return [word for stretch in stretches for word in _tagger().parse(stretch).split()]
