"""Porter's stemmer (1980, "An algorithm for suffix stripping"), in the variant that rouge-score uses: NLTK's.

A word is consonants and vowels, [C](VC)^m[V]. Five steps each replace at most one suffix, and only if the measure m
of what remains is large enough: "relational" becomes "relate" and then "relat", while "rational" stops at "ration".
"""

from functools import lru_cache


def _table(rules: str) -> dict[str, str]:
    return {old: new for old, _, new in (rule.partition(">") for rule in rules.split())}


_IRREGULAR = _table(
    "skies>sky dying>die lying>lie tying>tie news>news howe>howe proceed>proceed exceed>exceed succeed>succeed "
    "innings>inning inning>inning outings>outing outing>outing cannings>canning canning>canning"
)
_DOUBLE_SUFFIXES = _table(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous ization>ize ation>ate "
    "ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble fulli>ful"
)
_DERIVING_SUFFIXES = _table("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_LAST_SUFFIXES = _table("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    """The stem of a lowercase word. Words of up to three letters, and those not in ASCII, stay as they are."""
    if len(word) <= 3 or not word.isascii():
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]

    # Step 1: plurals, -ed and -ing, and a final y.
    word = _drop_tense(_drop_plural(word))
    if word.endswith("y") and len(word) > 2 and _shape(word[:-1]).endswith("c"):
        word = word[:-1] + "i"

    # Steps 2 to 4: suffixes, from the outermost in.
    if word.endswith("alli") and _measure(word[:-4]) > 0:
        word = word[:-2]
    if word.endswith("logi") and _measure(word[:-3]) > 0:
        word = word[:-1]
    word = _replace_suffix(word, _DOUBLE_SUFFIXES, least_measure=1)
    word = _replace_suffix(word, _DERIVING_SUFFIXES, least_measure=1)
    word = _replace_suffix(word, {"ion": ""} if word.endswith(("sion", "tion")) else _LAST_SUFFIXES, least_measure=2)

    # Step 5: a final e, and a final double l.
    if word.endswith("e") and _measure(word[:-1]) > 0 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _drop_plural(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) > 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _drop_tense(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) > 0 else word
    base = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in _shape(base):
        return word
    if base.endswith(("at", "bl", "iz")):
        return base + "e"
    if base[-2:] == base[-1] * 2 and _shape(base).endswith("c"):
        return base if base[-1] in "lsz" else base[:-1]  # falling, hopping
    return base + "e" if _is_short(base) else base  # hoping


def _replace_suffix(word: str, rules: dict[str, str], least_measure: int) -> str:
    """Only the first rule whose suffix fits is tried."""
    if not word.endswith(tuple(rules)):
        return word
    suffix = next(filter(word.endswith, rules))
    base = word.removesuffix(suffix)
    return base + rules[suffix] if _measure(base) >= least_measure else word


def _shape(word: str) -> str:
    """A "c" for each consonant and a "v" for each vowel. After a consonant, y is a vowel."""
    kind = "v"
    return "".join([kind := "v" if letter in "aeiou" or (letter == "y" and kind == "c") else "c" for letter in word])


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """One syllable that ends in a single vowel and a single consonant, as "hop" does: it needs its e to be "hope"."""
    shape = _shape(word)
    return shape == "vc" or (shape.count("vc") == 1 and shape.endswith("cvc") and word[-1] not in "wxy")
