"""WordPiece, BERT's tokenizer (Wu et al. 2016, section 4.1): split text into words, and each word into known pieces.

A piece that continues a word is written with `##`, so "unaffable" may become `un ##aff ##able`.
"""

from typing import Any

from .base import Memo, Tokenizer, look_up
from .mecab import MecabWords
from .spacing import join_mecab_words, join_words
from .words import BertWords

MAX_WORD_LENGTH = 100  # a longer word is unknown, as in transformers


class WordPiece(Tokenizer):
    SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")

    def __init__(self, pieces: list[str], splitter: BertWords | MecabWords) -> None:
        super().__init__(pieces)
        self.splitter = splitter
        self._chunk_ids = Memo(self._encode_chunk)

    def encode(self, text: str) -> list[int]:
        return look_up(self._chunk_ids, self.splitter.chunks(text))

    def _encode_chunk(self, chunk: str) -> tuple[int, ...]:
        ids = []
        for word in self.splitter.words(chunk):
            ids += self._encode_word(word)
        return tuple(ids)

    def _encode_word(self, word: str) -> list[int]:
        """Take the longest piece that fits, again and again. If ever none fits, the whole word is unknown."""
        if len(word) > MAX_WORD_LENGTH:
            return [self.unk_id]
        ids, prefix = [], ""
        while word:
            end = len(word)
            while (piece := prefix + word[:end]) not in self._ids:
                end -= 1
                if end == 0:
                    return [self.unk_id]
            ids.append(self._ids[piece])
            word, prefix = word[end:], "##"
        return ids

    def starts_word(self, id: int) -> bool:
        return not self.pieces[id].startswith("##")

    def _join(self, pieces: list[str]) -> str:
        words = "".join(piece[2:] if piece.startswith("##") else " " + piece for piece in pieces).split()
        return join_mecab_words(words) if isinstance(self.splitter, MecabWords) else join_words(words)

    def _files(self) -> dict[str, str]:
        return {"vocab.txt": "\n".join(self.pieces)}

    def _settings(self) -> dict[str, Any]:
        return self.splitter.settings()
