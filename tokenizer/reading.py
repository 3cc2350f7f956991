"""Opening a checkpoint's tokenizer from its own files. One that works in some other way is refused by name."""

import json
import shlex
from pathlib import Path
from typing import Any

from .base import Tokenizer, TokenizerError
from .bpe import ByteBPE
from .mecab import DICTIONARY_PACKAGES, MecabWords
from .wordpiece import MAX_WORD_LENGTH, WordPiece
from .words import BertWords

TOKENIZER_FILES = (
    "tokenizer_config.json",
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
)

# The values that each setting of tokenizer_config.json and tokenizer.json may have. One left out has its usual value;
# a stage that is switched off (null) has the type "none".
_CLASSES = ["Bert", "BertJapanese", "DistilBert", "Electra", "Bart", "Roberta", "PreTrained"]
_SUPPORTED_CONFIG: dict[str, list[Any]] = {
    "tokenizer_class": [f"{name}Tokenizer{fast}" for name in _CLASSES for fast in ("", "Fast")] + ["TokenizersBackend"],
    "word_tokenizer_type": ["mecab"],
    "subword_tokenizer_type": ["wordpiece"],
    "do_word_tokenize": [True],
    "do_subword_tokenize": [True],
    "do_basic_tokenize": [True],
    "never_split": [[]],
    "add_prefix_space": [False],
    "do_lower_case": [True, False],
    "strip_accents": [True, False],
    "tokenize_chinese_chars": [True, False],
}
_SUPPORTED_WORDPIECE: dict[str, list[Any]] = {
    "model.type": ["WordPiece"],
    "model.continuing_subword_prefix": ["##"],
    "model.max_input_chars_per_word": [MAX_WORD_LENGTH],
    "normalizer.type": ["BertNormalizer"],
    "normalizer.clean_text": [True],
    "pre_tokenizer.type": ["BertPreTokenizer"],
}
_SUPPORTED_BPE: dict[str, list[Any]] = {
    "model.type": ["BPE"],
    "model.continuing_subword_prefix": [""],
    "model.end_of_word_suffix": [""],
    "normalizer.type": ["none"],
    "pre_tokenizer.type": ["ByteLevel"],
    "pre_tokenizer.add_prefix_space": [False],
    "pre_tokenizer.use_regex": [True],
}
_KYOTO_SETTINGS = {
    "tokenizer_class": "BertJapaneseTokenizer",
    "word_tokenizer_type": "mecab",
    "mecab_kwargs": {"mecab_dic": "unidic_lite", "normalize_text": False},
}


def read_tokenizer(folder: Path, mecab_dict: str | Path | None = None) -> Tokenizer:
    """The tokenizer of the checkpoint in `folder`. `mecab_dict` is the folder of a MeCab dictionary."""
    try:
        return _read_tokenizer(folder, mecab_dict)
    except TokenizerError as error:
        raise TokenizerError(f"{folder}: {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # JSON of some other shape
        raise TokenizerError(
            f"{folder}: the tokenizer's files are malformed ({error!r:.80}); copy them again"
        ) from None


def _read_tokenizer(folder: Path, mecab_dict: str | Path | None) -> Tokenizer:
    config = _read(folder / "tokenizer_config.json") or {}
    _require(config, _SUPPORTED_CONFIG)
    japanese = "word_tokenizer_type" in config or config.get("tokenizer_class") == "BertJapaneseTokenizer"
    whole = _read(folder / "tokenizer.json") or {}
    merges = None
    if whole:
        merges = whole["model"].get("merges")
        _require(whole, _SUPPORTED_WORDPIECE if merges is None else _SUPPORTED_BPE)
        pieces = _in_id_order(whole["model"]["vocab"])
    elif (folder / "vocab.json").exists() and (merges := _read(folder / "merges.txt")):
        merges = merges[1:] if merges[0].startswith("#version") else merges
        pieces = _in_id_order(_read(folder / "vocab.json"))
    elif not (pieces := _read(folder / "vocab.txt")):
        raise TokenizerError(
            "no WordPiece or byte-level BPE is here; add the model's vocab.txt, its tokenizer.json, "
            "or its vocab.json and merges.txt (SentencePiece is not supported)"
        )

    tokenizer: Tokenizer
    if merges is not None:
        tokenizer = ByteBPE(pieces, [merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    elif japanese:
        tokenizer = WordPiece(pieces, _mecab_words(config, mecab_dict))
    else:
        tokenizer = WordPiece(pieces, _bert_words(config, whole.get("normalizer") or {}, pieces))
    if mecab_dict and not japanese:
        raise TokenizerError("this tokenizer does not use MeCab; leave out --mecab-dict")

    added = [*whole.get("added_tokens", []), *config.get("added_tokens_decoder", {}).values()]
    for name in [*(token["content"] for token in added), *(_read(folder / "added_tokens.json") or {})]:
        if name not in tokenizer.SPECIALS and not name.startswith("[unused"):
            raise TokenizerError(f"added tokens such as {name!r:.40} are not supported; use a checkpoint without them")
    return tokenizer


def _read(path: Path) -> Any:
    """The value in a .json file or the lines of a .txt file; None if there is no such file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        # Not splitlines(): it also splits at U+2028, which can be a piece.
        return json.loads(text) if path.suffix == ".json" else text.removesuffix("\n").split("\n")
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise TokenizerError(f"{path.name} cannot be read ({error}); copy or download it again") from None


def _require(settings: dict[str, Any], supported: dict[str, list[Any]]) -> None:
    for name, allowed in supported.items():
        section, _, key = name.rpartition(".")
        value = ((settings.get(section) or {"type": "none"}) if section else settings).get(key)
        if value is not None and value not in allowed:
            raise TokenizerError(
                f"a tokenizer with {name} = {value!r:.60} is not supported; "
                "use a model with BERT's WordPiece (alone or after MeCab) or BART's byte-level BPE"
            )


def _in_id_order(ids: dict[str, int]) -> list[str]:
    pieces = sorted(ids, key=ids.__getitem__)
    if sorted(ids.values()) != list(range(len(ids))):
        raise TokenizerError("the vocabulary's ids have gaps or repeats; copy or download it again")
    return pieces


def _bert_words(config: dict[str, Any], normalizer: dict[str, Any], pieces: list[str]) -> BertWords:
    lowercase = config.get("do_lower_case", normalizer.get("lowercase"))
    if lowercase is None:
        # BERT's default is to lowercase and strip accents, which cannot be right if pieces have capitals or a が.
        letters = "".join(piece for piece in pieces if not piece.startswith("["))
        if letters != letters.lower() or "が" in letters:
            raise TokenizerError(
                'the vocabulary is cased and has no settings; add a tokenizer_config.json with {"do_lower_case": false}'
                f", or for Kyoto University's Japanese BERT with {json.dumps(_KYOTO_SETTINGS)}"
            )
        lowercase = True
    strip_accents = config.get("strip_accents", normalizer.get("strip_accents"))
    split_ideographs = config.get("tokenize_chinese_chars", normalizer.get("handle_chinese_chars", True))
    return BertWords(lowercase, lowercase if strip_accents is None else strip_accents, split_ideographs)


def _mecab_words(config: dict[str, Any], mecab_dict: str | Path | None) -> MecabWords:
    _require({"word_tokenizer_type": config.get("word_tokenizer_type") or "basic"}, _SUPPORTED_CONFIG)
    mecab = config.get("mecab_kwargs") or {}
    dictionary = Path(mecab_dict).resolve() if mecab_dict else _named_dictionary(mecab)
    splitter = MecabWords(dictionary, mecab.get("normalize_text", True), config.get("do_lower_case", False))
    if config.get("mecab_entries", splitter.entries) != splitter.entries:
        raise TokenizerError(
            f"this was trained with the MeCab dictionary {_named_dictionary(mecab)} ({config['mecab_entries']:,} "
            f"entries), not {dictionary} ({splitter.entries:,}); give --mecab-dict the one it was trained with"
        )
    return splitter


def _named_dictionary(mecab: dict[str, Any]) -> str | Path:
    """The dictionary that the settings name. Their options never reach MeCab, which has one that writes files."""
    words = shlex.split(mecab.get("mecab_option") or "")
    options = dict(zip(words[::2], words[1::2]))
    if len(words) % 2 or options.keys() - {"-d", "-r"}:
        raise TokenizerError(f"MeCab's options {shlex.join(words)!r:.80} are not supported; use --mecab-dict instead")
    if "-d" in options:
        return Path(options["-d"])
    if mecab.get("mecab_dic") not in DICTIONARY_PACKAGES:
        raise TokenizerError(
            "tokenizer_config.json names no known MeCab dictionary; give its folder with --mecab-dict, or add "
            '"mecab_kwargs": {"mecab_dic": "ipadic"} (right for the first Tohoku models) or "unidic_lite"'
        )
    return mecab["mecab_dic"]
