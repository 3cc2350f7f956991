"""Give generated text the spelling of its source. WordPiece forgets spaces, and an uncased one capitals and accents.

Both texts are cut into atoms: a word, a number, or any other single character. An atom is written as the source most
often writes it between the same neighbours, or failing that beside one of them, or failing that anywhere.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

from minisum.text.language import HAN, KANA

_ATOM = re.compile(rf"(\s*)([^\W\d_{HAN}{KANA}]+|\d+|\S)")
_SPACELESS = re.compile(f"[{HAN}{KANA}、。「」]")
MAX_SOURCE = 200_000  # characters that are looked at

Context = tuple[str | None, str, str | None]  # an atom between its neighbours, all folded; None for any


def restore_spelling(lines: list[str], source: str, uncased: bool) -> list[str]:
    wanted = {context for line in lines for _, _, contexts in _atoms(line, uncased) for context in contexts}
    spellings: dict[Context, Counter[str]] = defaultdict(Counter)
    spaces: dict[Context, Counter[str]] = defaultdict(Counter)
    for space, atom, contexts in _atoms(unicodedata.normalize("NFC", source[:MAX_SOURCE]), uncased):
        before = contexts[0][0]
        # Any word has a capital at a sentence's start, so there only one with further capitals tells us anything.
        tells_case = not (
            atom.istitle() and len(atom) > 1 and (before in ("", ".", "!", "?", '"', "“") or "\n" in space)
        )
        for context in wanted.intersection(contexts):
            spellings[context][atom] += 1 if tells_case else 0
            if context[0] and "\n" not in space:
                spaces[context][" " if space else ""] += 1

    restored = []
    for line in lines:
        text = ""
        for space, atom, contexts in _atoms(line, uncased):
            if not (_SPACELESS.match(text[-1:]) and _SPACELESS.match(atom)):
                space = _commonest(spaces, contexts, space)
            atom = _commonest(spellings, contexts, _opening_name(atom, spellings[contexts[-1]]))
            text += space + atom
        restored.append(_capitalize(text.strip()) if uncased else text.strip())
    return restored


def _atoms(text: str, uncased: bool) -> Iterator[tuple[str, str, list[Context]]]:
    """Each atom with the space before it, and its contexts from the narrowest to the widest."""
    found = _ATOM.findall(text.rstrip())
    folds = {atom: _fold(atom, uncased) for atom in {atom for _, atom in found}}
    keys = ["", *(folds[atom] for _, atom in found), ""]
    for (space, atom), before, key, after in zip(found, keys, keys[1:], keys[2:]):
        yield space, atom, [(before, key, after), (before, key, None), (None, key, after), (None, key, None)]


def _fold(atom: str, uncased: bool) -> str:
    atom = unicodedata.normalize("NFKC", atom)
    if uncased and not _SPACELESS.match(atom):
        return "".join(char for char in unicodedata.normalize("NFD", atom.lower()) if not unicodedata.combining(char))
    return atom


def _commonest(seen: dict[Context, Counter[str]], contexts: list[Context], default: str) -> str:
    return next((seen[context].most_common(1)[0][0] for context in contexts if seen[context].total()), default)


def _opening_name(atom: str, spellings: Counter[str]) -> str:
    """A word that the source has only at the start of sentences is taken for a name, unless it is a common opener."""
    return next(iter(spellings)) if spellings and atom not in _OPENERS else atom


def _capitalize(text: str) -> str:
    return re.sub(r"""(^|(?<=\w\w[.!?]\s))["'“(]*\w|\bi\b(?!\.)""", lambda match: match[0].upper(), text)


_OPENERS = frozenset(
    "the an in on at to for of by with as it its he she they we our his her their this that these those there "
    "here but and or if when while after before however although some many most all no not one both each from".split()
)
