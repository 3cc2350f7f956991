"""Japanese words. Japanese is written without spaces, so MeCab finds the words with a dictionary."""

import os
import re
import shlex
import unicodedata
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from .base import TokenizerError

DICTIONARY_PACKAGES = ("unidic_lite", "ipadic", "unidic")

# MeCab stops at a NUL, cannot be handed half a surrogate pair, and fails on very long input. So it gets stretches of
# at most 20,000 characters, which end with a sentence or a line where they can.
_SAFE = "[^\0\ud800-\udfff]"
_STRETCH = re.compile(f"{_SAFE}{{1,20000}}+(?!{_SAFE})|{_SAFE}{{1,19999}}[。\n]|{_SAFE}{{1,20000}}")
# Its time, like NFKC's, is quadratic in a run of like characters, so a run longer than any real clause gets spaces.
_MAX_RUN = 400
_LONG_RUN = re.compile(f"(?<![^ \n。、])[^ \n。、]{{{_MAX_RUN},}}+")


def mecab_words(text: str) -> list[str]:
    """The words of `text` after NFKC, by unidic-lite, without white space."""
    return MecabWords().chunks(text)


class MecabWords:
    """Splits text into words with `dictionary`: the name of a package in `DICTIONARY_PACKAGES`, or a folder's Path."""

    def __init__(self, dictionary: str | Path | None = None, nfkc: bool = True, lowercase: bool = False) -> None:
        self.dictionary = dictionary or "unidic_lite"
        self.nfkc = nfkc
        self.lowercase = lowercase

    @property
    def entries(self) -> int:
        """The size of the dictionary, which tells it from others wherever it is installed."""
        return sum(part["size"] for part in _tagger(self.dictionary).dictionary_info)

    def chunks(self, text: str) -> list[str]:
        """MeCab's words. It weighs each against its neighbours, so none can be remembered from earlier text."""
        tagger = _tagger(self.dictionary)
        words = []
        for stretch in _STRETCH.findall(_LONG_RUN.sub(_space_out, text)):
            if self.nfkc:
                stretch = unicodedata.normalize("NFKC", stretch)
            words += tagger.parse(stretch).split()
        return words

    def words(self, chunk: str) -> list[str]:
        return [chunk.lower() if self.lowercase else chunk]

    def settings(self) -> dict[str, Any]:
        dictionary: dict[str, Any] = {"mecab_dic": self.dictionary}
        if isinstance(self.dictionary, Path):
            dictionary = {"mecab_dic": None, "mecab_option": _options(self.dictionary)}
        return {
            "tokenizer_class": "BertJapaneseTokenizer",
            "word_tokenizer_type": "mecab",
            "subword_tokenizer_type": "wordpiece",
            "do_lower_case": self.lowercase,
            "mecab_kwargs": dictionary | {"normalize_text": self.nfkc},
            "mecab_entries": self.entries,
        }


def _space_out(run: re.Match[str]) -> str:
    text = run[0]
    return " ".join(text[start : start + _MAX_RUN] for start in range(0, len(text), _MAX_RUN))


def _options(folder: Path) -> str:
    return shlex.join(["-d", str(folder), "-r", os.devnull])  # -r: ignore this machine's own MeCab settings


def _import(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise TokenizerError(f"Japanese text needs {package}: run `pip install {package.replace('_', '-')}`") from None


@cache
def _tagger(dictionary: str | Path) -> Any:
    """One tagger per dictionary and process, built on first use: a tagger cannot be pickled, and many exhaust MeCab."""
    folder = dictionary if isinstance(dictionary, Path) else Path(_import(dictionary).DICDIR)
    try:
        tagger = _import("fugashi").GenericTagger(f"{_options(folder)} -Owakati")  # wakati: words between spaces
    except RuntimeError:
        raise TokenizerError(
            f"MeCab finds no dictionary in {folder}; give --mecab-dict the folder that holds sys.dic and dicrc"
        ) from None
    if (charset := tagger.dictionary_info[0]["charset"]).lower() not in ("utf8", "utf-8"):
        raise TokenizerError(f"the MeCab dictionary in {folder} is in {charset}; give --mecab-dict its UTF-8 build")
    return tagger
