"""What takes a pass over the corpus to compute, kept on disk so that the next run starts at once."""

import hashlib
import json
import shutil
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from minisum.data.examples import Examples, Prepare, write_examples
from minisum.data.ids import encode
from minisum.messages import notice, progress
from minisum.tokenizer import Tokenizer
from minisum.training.corpus import Corpus
from minisum.weights.files import read_json, write_json

CACHE_VERSION = 1  # raise it when any task's `prepare` gives other ids, so that no old cache is reused
DOCUMENTS_FOR_PIECES = 10_000  # by then new pieces are rare


def _entry(corpus: Corpus, tokenizer: Tokenizer, *settings: object) -> Path:
    """Where to keep what follows from the documents, the tokenizer and these settings."""
    assert corpus.cache
    probe = tokenizer.encode("Ünïcode ＡＢ１ 東京都のガラス")  # tells casing and word splitting apart
    key = ascii([CACHE_VERSION, corpus.fingerprint, corpus.settings.mecab_dict, tokenizer.pieces, probe, *settings])
    corpus.cache.mkdir(parents=True, exist_ok=True)
    return corpus.cache / hashlib.sha256(key.encode()).hexdigest()[:24]


def prepared_examples(corpus: Corpus, tokenizer: Tokenizer, prepare: Prepare, *settings: object) -> Examples:
    """The training examples. `settings` are whatever else `prepare` depends on."""
    folder = _entry(corpus, tokenizer, *settings)
    if not folder.exists():
        partial = Path(tempfile.mkdtemp(dir=folder.parent, prefix="partial-"))
        try:
            write_examples(partial, progress(corpus.training(), desc="preparing", unit="doc"), prepare)
            (partial / "skipped.json").write_text(json.dumps(corpus.skipped))
            if not folder.exists():  # another run may have been quicker
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    if skipped := json.loads((folder / "skipped.json").read_text()):
        notice(skipped)
    return Examples.open(folder)


def used_pieces(corpus: Corpus, tokenizer: Tokenizer) -> set[int]:
    """The ids that the training texts and summaries hold."""
    path = corpus.cache and _entry(corpus, tokenizer, "pieces")
    if path and path.exists():
        return set(read_json(path)["ids"])
    used = set[int]()
    for each in progress(islice(corpus.training(), DOCUMENTS_FOR_PIECES), desc="finding pieces", unit="doc"):
        used.update(encode(tokenizer, f"{each.text}\n{each.summary}"))
    if path:
        with suppress(FileNotFoundError):  # another run has just written the same file
            write_json(path, {"ids": sorted(used)})
    return used
