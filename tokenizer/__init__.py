"""Text to ids and back: WordPiece for BERT, after BERT's own word splitting or MeCab's, and byte-level BPE for BART."""

from .base import Tokenizer, TokenizerError
from .bpe import ByteBPE
from .mecab import MecabWords, mecab_words
from .reading import TOKENIZER_FILES, read_tokenizer
from .trainer import train_wordpiece
from .wordpiece import WordPiece
from .words import BertWords

__all__ = [
    "TOKENIZER_FILES",
    "BertWords",
    "ByteBPE",
    "MecabWords",
    "Tokenizer",
    "TokenizerError",
    "WordPiece",
    "mecab_words",
    "read_tokenizer",
    "train_wordpiece",
]
