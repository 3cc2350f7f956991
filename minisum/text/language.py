"""Which language a text is in, as far as its script and its commonest words tell."""

import re

LANGUAGE_NAMES = {
    "en": "English",
    "ja": "Japanese",
    "zh": "Chinese",
    "ko": "Korean",
    "latin": "a language other than English in Latin letters",
    "other": "a script other than Latin, Japanese, Chinese or Korean",
}

# Ranges for character classes.
HAN = "々〆〇\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
HIRAGANA = "ぁ-ゖ"
KANA = HIRAGANA + "ァ-ヺーｦ-ﾟ"
HANGUL = "가-힣\u1100-\u11ff\u3131-\u318e"
_LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿＡ-Ｚａ-ｚ"

_HAN, _KANA, _HANGUL, _LATIN_WORD = (re.compile(f"[{script}]+") for script in (HAN, KANA, HANGUL, _LATIN))
_OTHER = re.compile(rf"[^\W\d_{HAN}{KANA}{HANGUL}{_LATIN}]+")
_ENGLISH = re.compile(
    "the|and|of|to|that|with|this|from|for|are|were|has|have|had|it|its|you|he|she|they|his|her|their|not|be|by|at"
    "|but|which|would|been|said|after|our|my|can|when|what|there|please"
)
_FOREIGN = re.compile(
    "de|la|le|les|des|du|et|est|une|un|que|qui|dans|pour|el|los|las|del|en|por|con|una|y|se|der|die|das|und|ist|nicht"
    "|ein|eine|mit|von|zu|den|il|di|che|è|della|da|em|não|um|uma|het|een|van|och|att|og|på|är|ja|ei|na|nie|się|że|je"
    "|și|az|és|bir|ve|bu|için|yang|dan|và|của|là|ng|ya|wa"
)
_SAMPLE = 600  # characters from each of the start, the middle and the end


def language(text: str) -> str:
    """A key of LANGUAGE_NAMES. Latin letters are English unless function words say otherwise."""
    if len(text) > 3 * _SAMPLE:
        middle = len(text) // 2
        text = " ".join((text[:_SAMPLE], text[middle : middle + _SAMPLE], text[-_SAMPLE:]))
    han, kana, hangul, latin, other = (
        sum(map(len, script.findall(text))) for script in (_HAN, _KANA, _HANGUL, _LATIN_WORD, _OTHER)
    )
    # One East Asian character says as much as several letters, and such texts are full of Latin names.
    if 5 * (han + kana + hangul) > latin + other:
        if hangul > han + kana:
            return "ko"
        return "ja" if 12 * kana > han else "zh"  # Chinese borrows a kana now and then
    if other > latin:
        return "other"
    words = _LATIN_WORD.findall(text.lower())
    english, foreign = (sum(1 for word in words if common.fullmatch(word)) for common in (_ENGLISH, _FOREIGN))
    accented = sum(not word.isascii() for word in words)
    return "latin" if foreign + accented > 2 * english + 2 + len(words) / 20 else "en"


def is_japanese(text: str) -> bool:
    """Whether `language` says so, answered at once for a text with no kana."""
    return not text.isascii() and _KANA.search(text) is not None and language(text) == "ja"
