"""What sample.py does with a vocabulary alone: show the pieces of a text."""

from minisum.data.documents import Document
from minisum.data.ids import encode
from minisum.inference.predictor import Options, Predictor, Result
from minisum.tokenizer import Tokenizer


class Pieces(Predictor):
    kind, output = "a vocabulary", "pieces"

    def __init__(self, vocabulary: Tokenizer) -> None:
        self.vocabulary = vocabulary  # no text is refused: to show [UNK] is an answer too

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        encoded = (encode(self.vocabulary, document.text) for document in documents)
        return [Result(" ".join(self.vocabulary.pieces[id] for id in ids)) for ids in encoded]
