"""What ROUGE gives to summaries that no model wrote. A model's score means little until it stands beside these."""

import random
import re

from benchmarks.common import begin_table, corpus, row
from minisum.inference.scoring import Scoreboard
from minisum.text.sentences import split_sentences

FIXED = "We propose a new method for training deep neural networks and show that it improves the performance of models."
rng = random.Random(0)


def at_random(sentences):
    return [sentences[index] for index in sorted(rng.sample(range(len(sentences)), min(3, len(sentences))))]


def first_with_we(sentences):
    return [next((each for each in sentences if re.search(r"\bwe\b", each, re.IGNORECASE)), sentences[0])]


# corpus: (sentences for lead and oracle, the other controls)
CONTROLS = {
    "livedoor": (3, {"the first two sentences": lambda sentences: sentences[:2], "three at random": at_random}),
    "scitldr": (1, {'the first sentence with "we"': first_with_we, "one fixed sentence": lambda _: [FIXED]}),
}


def main():
    begin_table("Corpus", "Summary", "ROUGE-1", "ROUGE-2", "ROUGE-Lsum", "Words", packages=("torch",))
    for name, (count, controls) in CONTROLS.items():
        board = Scoreboard(count)
        for document in corpus(f"{name}/valid"):
            sentences = split_sentences(document.text)
            board.add(document, {title: "\n".join(pick(sentences)) for title, pick in controls.items()})
        for title, scores in board.means().items():
            row(name, title, *scores.values())


if __name__ == "__main__":
    main()
