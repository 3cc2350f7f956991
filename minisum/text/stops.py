"""The second step of sentence splitting: which full stops, question marks and exclamation marks end a sentence.

A Western stop needs white space after it, which keeps numbers and addresses whole, and is then judged by the words on
either side. A Japanese or Chinese stop needs none, and counts unless it is inside brackets that close.
"""

import re
from collections.abc import Iterator

from minisum.text.language import HAN, HANGUL, HIRAGANA, KANA


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Abbreviations, by what comes after them: a name, anything at all, a number, or perhaps a new sentence.
_TITLES = _set(
    "mr mrs ms messrs mme mlle dr prof rev fr hon pres gov sen sens rep reps gen lt col maj capt sgt cpl pvt pfc spc "
    "adm cmdr brig det insp supt atty mt"
)
_CONNECTIVES = _set("vs v cf e.g i.e viz")
_BEFORE_NUMBERS = _set(
    "no nos nr n° p pp fig figs eq eqs sec ch chap art vol op tab ref ext tel ver est max min ca mar sat sun"
)
_ABBREVIATIONS = _set(
    "st ave blvd rd ft inc ltd co corp bros dept univ assn govt jr sr esq etc al approx appt apt misc incl excl resp "
    "avg qty lb lbs oz sq hr hrs mins yr yrs ph.d jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur "
    "thurs fri ala ariz calif colo conn fla ga kan ky md mich minn neb nev okla tenn va vt wis wyo"
)
# Words whose capital shows a new sentence, since they are no part of a name.
_STARTERS = _set(
    "A About According After All Also Although An And Another Are As At Because Before Both But By Can Despite Did Do "
    "Does During Each Even Every Everyone For From Has Have He Her Here His How However I If In Instead Is It Its Last "
    "Let Many Meanwhile More Most My No Nobody None Not Nothing Now On Once One Only Or Other Others Our Please She "
    "Since So Some Still Such That The Their Then There These They This Those Though To Today Under Until Was We Were "
    "What When Where Which While Who Why With Yet You Your"
)

_EASTERN_STOPS = "。｡！？"
_CLOSERS = "\"'”’»)]」』）】》"
_BRACKETS = {"「": "」", "『": "』", "（": "）", "【": "】", "《": "》", "｢": "｣", "“": "”", "(": ")"}
_LONGEST_QUOTE = 300  # characters; a bracket that is open for longer is taken never to close

_MARK = re.compile(f"[.!?…।؟۔．{_EASTERN_STOPS}{''.join(_BRACKETS)}]")
_STOPS = re.compile(
    rf"(.(?:[.!?…{_EASTERN_STOPS}]| \.(?!\w))*+)"  # a run of stops, or a spaced ellipsis
    rf"((?:[{re.escape(_CLOSERS)}*_]|\[\d{{1,3}}\]|</\w+>)*+)"  # closing quotes, emphasis, footnotes and tags
    r"((?:\s|<br ?/?>)*+)"
)
_BRACKETED = {
    left: re.compile(
        f"{re.escape(left)}(?:[^{left}{right}]++|{re.escape(left)}[^{left}{right}]*+[{right}])*+[{right}]",
    )
    for left, right in _BRACKETS.items()
}
_EASTERN = re.compile(f"[{HAN}{KANA}]")
_CARRIES_ON = re.compile(f"[{HIRAGANA}、，。,.！？…―—・）)」』]|等")  # 「…。」と話した
_SPEAKER = re.compile(r"[（(][^（）()]{1,40}[）)]")  # 「…」（広報担当者）
_PARTICLE = re.compile("と(?!ころ|は|ても|に|り|も|く|き)|って|など|[のをがに、，]")  # 本当か？と聞いた
_GLUED_KOREAN = re.compile(rf"[다요까][.!?][{HANGUL}]")
_NEXT_WORD = re.compile(r"(?:<\w{1,10}>|[^\w\s]){0,5}(\w{0,20})(\.?)")
_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]|[A-Za-zÀ-ÖØ-öø-ɏА-Я]")
_LIST_LABEL = re.compile(r"[\W_]*(?:\d{1,2}(?:\.\d{1,2})*|[a-zA-Z]|[IVX]{2,4})|.*: 1")
_LAST_WORD = re.compile(r"[\w.°]*")


def sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    """The places inside one block of a text where a sentence ends and another starts."""
    position = start
    while mark := _MARK.search(text, position, end):
        at = mark.start()
        if mark[0] in _BRACKETS:
            bracketed = _BRACKETED[mark[0]].match(text, at, min(at + _LONGEST_QUOTE, end))
            if not bracketed or not _EASTERN.search(bracketed[0]):
                position = at + 1
                continue
            position = bracketed.end()
            ends = _is_whole_speech(text, start, bracketed)
            if ends and (speaker := _SPEAKER.match(text, position, end)):
                position = speaker.end()
            ends = ends and not _CARRIES_ON.match(text, position)
        else:
            stops = _STOPS.match(text, at, end)
            assert stops
            position = stops.end()
            ends = position < end and _ends_sentence(text, start, stops)
        if ends:
            yield position
            start = position


def _is_whole_speech(text: str, start: int, bracketed: re.Match[str]) -> bool:
    """Whether a quotation is speech that can end its sentence, as in 他说：“好。”, and not a mere name or phrase."""
    left, right = bracketed.span()
    quote = bracketed[0]
    introduced = (left - start <= 2 and not text[start:left].strip()) or text[left - 1] in "：:"
    finished = "。" in quote or quote[-2] in _EASTERN_STOPS or text.startswith(("\u3000", "（", "("), right)
    return quote[0] in "「“" and introduced and finished and (len(quote) > 20 or quote[-2] in _EASTERN_STOPS)


def _ends_sentence(text: str, start: int, match: re.Match[str]) -> bool:
    stops, closers, space = match.groups()
    at, after = match.span()
    if stops[-1] in "。｡":
        return not (closers and _CARRIES_ON.match(text, after))
    if stops[0] == "．":
        return not text[max(at - 1, 0)].isdigit() and _EASTERN.search(text, max(at - 2, 0), at) is not None
    if stops[-1] in "！？" or (stops[-1] in "!?" and _EASTERN.match(text, max(at - 1, 0))):
        return not _PARTICLE.match(text, after)
    if not space and not closers.endswith("</p>"):
        return _GLUED_KOREAN.match(text, max(at - 1, 0)) is not None

    next_word = _NEXT_WORD.match(text, after)
    last_word = _LAST_WORD.match(text[max(start, at - 20) : at][::-1])  # read backwards from the stop
    assert next_word and last_word
    word, following = last_word[0][::-1], next_word[1]
    if text[after] in ",;:" or (closers and following.islower()):  # "Go!" she said
        return False
    if stops[-1] == "…" or stops.count(".") in (2, 3):
        return following in _STARTERS and following != "I"  # a pause, more often than an end
    if stops != ".":
        return not (word.istitle() and following.islower())  # Yahoo! in March
    if at - start < 40 and _LIST_LABEL.fullmatch(text, start, at) and closers in ("", ")"):
        return False
    if closers:
        return not (closers[0] in "'’" and _INITIALS.fullmatch(word)) or following in _STARTERS
    return _full_stop_ends(word, following, dotted=bool(next_word[2]))


def _full_stop_ends(word: str, following: str, dotted: bool) -> bool:
    """Judge "word. following", where `dotted` says that the following word has a full stop too."""
    lower = word.lower()
    if lower in _TITLES:
        return word == lower and following in _STARTERS  # ask the sales rep. She knows
    if lower in _CONNECTIVES and word != "V":
        return False
    if lower in _BEFORE_NUMBERS and following[:1].isdigit():
        return False
    if lower in _ABBREVIATIONS or _INITIALS.fullmatch(word):
        return following in _STARTERS and not (dotted and len(following) == 1)  # J. A. Smith
    return not (word.isdigit() and following.isdigit() and dotted)  # 2031. 4. 15.
