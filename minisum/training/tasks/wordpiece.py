"""`wordpiece`: learn a vocabulary. It is counted and has no gradient, so it is the one task outside the loop."""

from dataclasses import asdict
from itertools import islice

from minisum.data.ids import encode
from minisum.inference.scoring import format_table
from minisum.messages import notice, printable, progress
from minisum.tokenizer import Tokenizer, train_wordpiece
from minisum.training.corpus import Corpus
from minisum.training.folder import RunFolder
from minisum.training.settings import DataSettings
from minisum.weights.header import write_header


def learn_vocabulary(settings: DataSettings, corpus: Corpus) -> Tokenizer:
    documents = progress(corpus.everything(), desc="counting words", unit="doc")
    texts = (text for each in documents for text in (each.text, each.text_b, each.summary) if text)
    return train_wordpiece(texts, settings.vocab_size, corpus.language == "ja", settings.mecab_dict)


class WordPieceTask:
    settings_class, needs = DataSettings, None
    try_it = '--text "Any text at all."'

    @staticmethod
    def run(settings: DataSettings, corpus: Corpus, folder: RunFolder, preview: bool) -> None:
        tokenizer = learn_vocabulary(settings, corpus)
        documents = corpus.validation() if settings.valid else list(islice(corpus.everything(), 1000))
        encoded = [encode(tokenizer, document.text) for document in documents]
        if preview:
            print(printable("\n\n".join(" ".join(tokenizer.pieces[id] for id in ids) for ids in encoded[:3])))
            return
        folder.move_aside()
        folder.record(asdict(settings), corpus.fingerprint)
        tokenizer.save(folder.path)
        write_header(folder.path, {}, {"task": settings.task, "language": corpus.language})

        pieces = [id for ids in encoded for id in ids]
        words = max(sum(map(tokenizer.starts_word, pieces)), 1)
        row = {"pieces a word": len(pieces) / words, "unknown words %": 100 * pieces.count(tokenizer.unk_id) / words}
        notice(f"Learned {len(tokenizer):,} pieces.\n" + format_table({"--valid" if settings.valid else "--data": row}))
