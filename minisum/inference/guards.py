"""Two things that make a model write what its source never said: repeated sentences, and addresses."""

import re

from minisum.text.sentences import split_sentences

_ADDRESS = re.compile(r"(?:https?://|(?<![\w.+-])[\w.+-]{1,64}@)[!#-;=?-~]*[\w/]", re.ASCII)
UNQUOTABLE = 200  # characters of an address that no summary has room for


def tidy_source(text: str) -> str:
    """The text with no endless address; and, if it is mostly repeats, as logs and forms are, each sentence once."""
    text = _ADDRESS.sub(lambda match: "(link)" if len(match[0]) > UNQUOTABLE else match[0], text.lstrip("\ufeff"))
    sentences = split_sentences(text)
    distinct = dict.fromkeys(sentences)
    return "\n\n".join(distinct) if 2 * len(distinct) < len(sentences) else text


def without_altered_addresses(summary: str, source: str) -> str:
    """A web or mail address that is nearly right is worse than none, so its line is left out."""
    known = set(_ADDRESS.findall(source))
    return "\n".join(line for line in summary.split("\n") if not known or known.issuperset(_ADDRESS.findall(line)))
