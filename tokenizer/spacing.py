"""Putting the spaces back. Word splitting forgets them, so these rules write what is usual in English and Japanese."""

import re

# Kana, Chinese characters, their punctuation and the full-width forms. Korean is written with spaces.
_UNSPACED = "[\u3000-\u30ff\u31f0-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"

# Each pattern matches a stretch of words whose spaces are removed, in this order.
_CLOSE_UP = [
    r"(?<=\w) ['’] (?=(?i:s|t|d|m|re|ve|ll)\b)",  # it's, don't
    r"\b[OoDdLl] ['’] (?=\w\w)",  # O'Brien
    r"(?<=\d) , (?=\d{3}(?!\d))",  # 1,000
    r"(?<=\d) \. (?=\d)|(?<=\d) : (?=\d\d(?!\d))",  # 3.5, 10:30
    r"(?<![\w'’])[A-Za-z](?: \. [A-Za-z](?= \.))+",  # U.S., p.m.
    r"(?<=\w) \. (?=(?:com|org|net|gov|edu)\b)",  # example.com
    r" ?- -(?: -)* ?|(?<=\w) [-–—/@_] (?=\w)",  # well-known, and/or
    r"\b[A-Za-z]{1,2} & [A-Za-z]\b",  # AT&T
]
# A straight quote opens or closes, which only its partner can tell. A lone one after an s is a possessive.
_QUOTED = re.compile(r"""(?<!\S)(["']) ((?:(?! \1(?!\S)).){1,1000}) \1(?!\S)""")
_ONE_SIDED = r" (?=[.,;:!?%)\]}”’…])|(?<=[(\[{“‘$£€¥#¿¡]) |(?<=s) (?='(?!\S))"


def join_words(words: list[str]) -> str:
    text = " ".join(words)
    for pattern in _CLOSE_UP:
        text = re.sub(pattern, lambda match: match[0].replace(" ", ""), text)
    text = _QUOTED.sub(_close_quotes, text)
    return re.sub(f"{_ONE_SIDED}| (?={_UNSPACED})|(?<={_UNSPACED}) ", "", text)


def join_mecab_words(words: list[str]) -> str:
    """MeCab also cuts where letters meet digits or symbols, as in AKB48, so only a space before a letter stays."""
    return re.sub(r" (?![A-Za-zÀ-ɏ])|(?<![A-Za-zÀ-ɏ.,:;!?]) ", "", join_words(words))


def _close_quotes(match: re.Match[str]) -> str:
    return match[1] + _QUOTED.sub(_close_quotes, match[2]) + match[1]
