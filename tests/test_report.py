import math
import random
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from minisum.report.charts import MAX_POINTS, Axis, Chart, figure, number, thin, value_axis
from minisum.report.pages import Shown, report_page, summaries_page


def body(page):
    """The page's body as a tree. The XML parser refuses any tag that is left open."""
    return ElementTree.fromstring(page[page.index("<body>") : page.index("</html>")])


def words(element):
    return "".join(element.itertext())


def drawn(chart):
    tree = ElementTree.fromstring(figure(chart))
    paths = [line.get("points").split() for line in tree.iter("polyline")]
    return tree, [[tuple(map(float, point.split(","))) for point in path] for path in paths]


def full_report(text):
    document = Shown(text, [text, text], text, [0.5], [0], text, [text], text)
    chart = Chart(text, {text: [(1, 2.0)]}, {text: 2.1, text + " far": 90.0})
    return report_page(text, {text: text}, {text: {text: 1.0}}, [chart], [document], [text])


def test_sentences_are_shaded_against_the_best_and_picked_ones_marked():
    document = Shown("a", ["One.", "Two.", "Three.", "Four."], "Two.", scores=[0.1, 0.4, 0.0], picked=[1])
    tree = body(summaries_page("Title", [document]))
    assert [(part.tag, part.get("style"), part.text) for part in tree.find(".//p[@class='text']")] == [
        ("span", "--shade:0.25", "One."),
        ("mark", "--shade:1.00", "Two."),
        ("span", "--shade:0.00", "Three."),
    ]
    assert words(tree.find(".//p[@class='text unread']")) == "Four."


@pytest.mark.parametrize("scores", [None, [0.0, 0.0], [math.nan, math.nan]])
def test_text_without_useful_scores_is_plain(scores):
    tree = body(summaries_page("Title", [Shown("a", ["One.", "Two."], "First.\nSecond.", scores)]))
    assert words(tree.find(".//p[@class='text']")) == "One. Two."
    assert [line.text for line in tree.find(".//ul[@class='summary']")] == ["First.", "Second."]
    assert tree.find(".//*[@style]") is None


@pytest.mark.parametrize(
    ("language", "tag", "joined"), [("ja", "ja", "雨。風。"), ("ko", "ko", "雨。 風。"), ("latin", "", "雨。 風。")]
)
def test_language_sets_the_tag_and_the_spacing(language, tag, joined):
    page = summaries_page("Title", [Shown("a", ["雨。", "風。"], "雨。", language=language)])
    text = body(page).find(".//p[@class='text']")
    assert (text.get("lang"), words(text)) == (tag, joined)


def test_no_text_becomes_markup():
    def tags(page):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
        parser.feed(page)
        return found

    awkward = '</title>" hidden="<script>1 & 2</script>\x1b\x00\u202e\ud800'
    page = full_report(awkward)
    assert tags(page) == tags(full_report("plain"))
    assert (
        body(page).find(".//mark[@style]").text == r'</title>" hidden="<script>1 & 2</script>\u001b\u0000\u202e\ud800'
    )


def test_a_page_fetches_nothing():
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", full_report("plain"))


def test_the_table_has_every_column_and_a_dash_for_a_gap():
    page = report_page("Title", {}, {"lead": {"ROUGE-1": 30.0}, "model": {"loss": 0.256, "ROUGE-1": 31.5}}, [], [])
    assert [[words(cell) for cell in row] for row in body(page).iter("tr")] == [
        ["", "ROUGE-1", "loss"],
        ["lead", "30.00", "–"],
        ["model", "31.50", "0.26"],
    ]


def test_empty_sections_are_left_out():
    charts = [Chart("Loss", {"train": []}), Chart("Loss", {"train": [(1, math.nan)]}, {"chance": 0.7})]
    assert list(body(report_page("Title", {}, {}, charts, [])).find("main")) == []


def test_a_chart_worked_by_hand():
    # Values 10 to 20 and a margin of a tenth give an axis from 9 to 21. SVG counts downwards.
    tree, curves = drawn(Chart("ROUGE", {"model": [(50, 10), (100, 20)]}, {"lead": 12}))
    assert curves == [[(50, 91.67), (100, 8.33)]]
    assert tree.find("div/svg/line[@class='level d0']").get("y1") == "75%"
    assert [words(key) for key in tree.iter("li")] == ["model 20", "lead 12"]


def test_a_far_baseline_is_named_and_does_not_flatten_the_curve():
    tree, [curve] = drawn(Chart("ROUGE", {"model": [(1, 30.5), (2, 32)]}, {"lead": 30, "oracle": 55}))
    assert curve[0][1] - curve[1][1] > 50
    assert [words(key) for key in tree.iter("li")] == ["model 32", "lead 30", "↑ oracle 55 (off the scale)"]


def test_a_lone_point_is_drawn_with_every_baseline():
    tree, _ = drawn(Chart("ROUGE", {"model": [(40, 31)]}, {"lead": 30, "oracle": 55}))
    assert len(tree.findall(".//circle")) == 1
    assert [words(key) for key in tree.iter("li")] == ["model 31", "lead 30", "oracle 55"]


def test_a_long_curve_becomes_means():
    points = [(step, step % 2) for step in range(2 * MAX_POINTS)]
    assert thin(points) == [(2 * n + 0.5, 0.5) for n in range(MAX_POINTS)]
    assert len(figure(Chart("Loss", {"train": [(step, 1 / step) for step in range(1, 50_001)]}))) < 5000


def test_any_curve_stays_inside_its_plot_with_distinct_labels():
    rng = random.Random(0)
    for _ in range(300):
        centre = rng.choice([0, 1, -1]) * 10 ** rng.uniform(-8, 6)
        spread = rng.choice([0, 1e-9, 0.01, 3]) * centre
        points = [(step, rng.gauss(centre, abs(spread))) for step in range(rng.choice([1, 2, 5, 200]))]
        tree, [curve] = drawn(Chart("Any", {"line": points}, {"level": centre * rng.uniform(0, 5)}))
        assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in curve)
        for axis in ("value", "step"):
            labels = [label.text for label in tree.findall(f".//text[@class='{axis}']")]
            assert 2 <= len(set(labels)) == len(labels) <= 6


def test_axes_and_their_labels():
    assert Axis(0, 1000).ticks() == [0, 200, 400, 600, 800, 1000]
    assert Axis(0, 2).ticks(least_gap=1) == [0, 1, 2]
    assert value_axis([1e-7, 1e-4], []).low == 0
    assert [number(n) for n in (0, 0.1 + 0.2, 31.256, 2.5e-5, 12_500, 2e6)] == [
        "0",
        "0.3",
        "31.26",
        "2.5e-5",
        "12.5k",
        "2M",
    ]


def test_the_validation_curve_has_one_colour_in_every_chart(extractive_run):
    page = (extractive_run / "report.html").read_text(encoding="utf-8")
    colours = re.findall(r'class="curve (c\d)"[^>]*/></svg>valid', page)
    assert len(colours) >= 4 and set(colours) == {"c1"}
