"""Whether a vocabulary can read a text. A model given a script that it never saw answers with nonsense."""

from unicodedata import category

from minisum.data.ids import encode
from minisum.text.language import LANGUAGE_NAMES, language
from minisum.tokenizer import Tokenizer

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
SAMPLE_CHARACTERS = 2000
MAX_UNKNOWN_SHARE = 0.15


def why_unreadable(tokenizer: Tokenizer, text: str, trained_on: str | None = None) -> str | None:
    """A message if the text comes out as unknown pieces, or spelled letter by letter or byte by byte; else None."""
    script = language(text)
    if script in ("en", "latin", trained_on) or {script, trained_on} == {"ja", "zh"}:  # kanji alone pass for Chinese
        return None
    sample = "".join(c if category(c)[0] in "LM" and not c.isascii() else " " for c in text[:SAMPLE_CHARACTERS])
    ids = encode(tokenizer, " ".join(sample.split()))
    pieces_a_letter = 0.95 if script == "other" else 1.15  # a kanji or a Hangul block is fairly one piece
    fragmented = len(ids) > pieces_a_letter * sum(map(str.isalpha, sample))
    if fragmented or ids.count(tokenizer.unk_id) > MAX_UNKNOWN_SHARE * len(ids):
        return (
            f"this model's vocabulary cannot read {LANGUAGE_NAMES[script]} text; "
            f"train one on such text, with --init {MULTILINGUAL_BERT}"
        )
    return None
