import pytest

from minisum.text.restore import restore_spelling


@pytest.mark.parametrize(
    ("generated", "source", "expected"),
    [
        ("the mayor of orlwick met jose mcneil", "The Mayor of Orlwick met José McNeil.", None),
        ("nasa and the u. s. navy paid $ 3. 5 million", "NASA and the U.S. Navy paid $3.5 million.", None),
        ("a storm delayed tolvane", "Tolvane was late. A storm came.", "A storm delayed Tolvane"),
        ("crews came. the dam held", "The dam held. Crews came; more crews came.", "Crews came. The dam held"),
        ("so the roads shut", "The roads shut.", "So the roads shut"),
    ],
)
def test_an_uncased_model_gets_capitals_accents_and_spacing_from_its_source(generated, source, expected):
    assert restore_spelling([generated], source, uncased=True) == [expected or source.rstrip(".")]


def test_japanese_keeps_spaces_inside_latin_names_and_gains_none():
    source = "楽団は Salt and Lantern を披露した。Windows 10とＡ棟の 話題。"
    lines = ["Salt and Lanternを披露", "Windows10とA棟の話題"]
    assert restore_spelling(lines, source, uncased=False) == ["Salt and Lantern を披露", "Windows 10とＡ棟の話題"]
