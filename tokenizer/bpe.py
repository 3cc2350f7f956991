"""Byte-level BPE, BART's tokenizer (Radford et al. 2019, section 2.2).

A word starts as its UTF-8 bytes, and neighbours are merged in the order in which the merges were learned. Every byte
is a piece, so nothing is unknown and decoding gives the text back. A word carries the space before it.
"""

import json
import re
import unicodedata
from heapq import heapify, heappop, heappush
from itertools import accumulate, pairwise
from typing import Any

from .base import Memo, Tokenizer, TokenizerError, look_up

# Pieces are stored as text. A visible byte stands for itself; the other 68 become U+0100 onward, so a space is Ġ.
_INVISIBLE = [*range(33), *range(127, 161), 173]
_BYTE_TO_SYMBOL = [chr(256 + _INVISIBLE.index(byte) if byte in _INVISIBLE else byte) for byte in range(256)]
_SYMBOL_TO_BYTE = {symbol: byte for byte, symbol in enumerate(_BYTE_TO_SYMBOL)}

# GPT-2's pattern for words. It wants Unicode's letters and numbers, which `re` cannot name: see `split_words`.
_WORD = re.compile(r"'(?:[stmd]|re|ve|ll)| ?[A-Za-z]+| ?[0-9]+| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+", re.ASCII)
_SPACE_BEFORE_WORD = re.compile(r" (?=\S)")


def _ascii_stand_in(code: int) -> str:
    character = chr(code)
    if character.isascii():
        return character
    if character.isspace():
        return "\t"
    return {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "!")


_STAND_INS = Memo(_ascii_stand_in)


def split_words(text: str) -> list[str]:
    """Match the pattern against a copy in which ASCII stands in for each other character, and cut `text` alike."""
    if text.isascii():
        return _WORD.findall(text)
    ends = accumulate(map(len, _WORD.findall(text.translate(_STAND_INS))), initial=0)
    return [text[start:end] for start, end in pairwise(ends)]


class ByteBPE(Tokenizer):
    SPECIALS = ("<pad>", "<unk>", "<s>", "</s>", "<mask>")

    def __init__(self, pieces: list[str], merges: list[str]) -> None:
        """Each merge is two pieces with a space between them, the earliest learned first."""
        super().__init__(pieces)
        self.merges = merges
        if odd := [merge for merge in merges if " " not in merge.strip(" ")]:
            raise TokenizerError(f"the merge {odd[0][:40]!r} is not two pieces; copy or download the merges again")
        self._ranks = dict(zip(merges, range(len(merges))))
        self._merged = {merge.replace(" ", "", 1) for merge in merges}
        if missing := self._merged.union(_BYTE_TO_SYMBOL).difference(self._ids):
            raise TokenizerError(
                f"the vocabulary lacks {min(missing)[:40]!r}, a byte or the result of a merge; "
                "use the vocabulary and the merges of one byte-level BPE"
            )
        self._word_ids = Memo(self._encode_word)
        self._chunk_ids = Memo(self._encode_after_space)

    def encode(self, text: str) -> list[int]:
        # A word always begins at such a space, so the chunks between them can be encoded, and remembered, apart.
        first, *rest = _SPACE_BEFORE_WORD.split(text)
        return look_up(self._word_ids, split_words(first)) + look_up(self._chunk_ids, rest)

    def _encode_after_space(self, chunk: str) -> tuple[int, ...]:
        if chunk.isalpha():
            return self._word_ids[" " + chunk]
        return tuple(look_up(self._word_ids, split_words(" " + chunk)))

    def _encode_word(self, word: str) -> tuple[int, ...]:
        symbols = word.encode(errors="replace").decode("latin-1").translate(_BYTE_TO_SYMBOL)
        if symbols in self._merged:  # the merges that once made this piece would make it again
            return (self._ids[symbols],)
        return tuple(map(self._ids.__getitem__, self._merge(symbols)))

    def _merge(self, symbols: str) -> list[str]:
        """Merge the pair of lowest rank, the leftmost of equals, until no pair has a rank.

        A heap of rank * n + position finds that pair, so n bytes take n log n steps and not n². A part stays at the
        position of its first byte, so the part after `parts[i]` is `parts[i + len(parts[i])]`.
        """
        n, rank_of = len(symbols), self._ranks.get
        parts = [*symbols, ""]  # the empty part is the neighbour at both ends, as parts[n] and parts[-1]
        previous = list(range(-1, n))
        ranks = [*map(rank_of, map(" ".join, pairwise(parts))), None]  # of each part with the one after it
        heap = [rank * n + position for position, rank in enumerate(ranks) if rank is not None]
        heapify(heap)
        while heap:
            lowest, left = divmod(heappop(heap), n)
            if ranks[left] != lowest:
                continue  # one of the two has been merged since
            right = left + len(parts[left])
            parts[left] = merged = parts[left] + parts[right]
            parts[right], ranks[right] = "", None
            before, after = previous[left], left + len(merged)
            previous[after] = left
            ranks[before] = rank = rank_of(f"{parts[before]} {merged}")
            if rank is not None:
                heappush(heap, rank * n + before)
            ranks[left] = rank = rank_of(f"{merged} {parts[after]}")
            if rank is not None:
                heappush(heap, rank * n + left)
        return list(filter(None, parts))

    def starts_word(self, id: int) -> bool:
        return id in self.special_ids or self.pieces[id].startswith(_BYTE_TO_SYMBOL[ord(" ")])

    def _join(self, pieces: list[str]) -> str:
        return bytes(_SYMBOL_TO_BYTE.get(symbol, ord("?")) for symbol in "".join(pieces)).decode(errors="replace")

    def _files(self) -> dict[str, str]:
        return {
            "vocab.json": json.dumps({piece: id for id, piece in enumerate(self.pieces)}, ensure_ascii=False),
            "merges.txt": "\n".join(["#version: 0.2", *self.merges]),
        }

    def _settings(self) -> dict[str, Any]:
        return {"tokenizer_class": "BartTokenizer", "add_prefix_space": False}
