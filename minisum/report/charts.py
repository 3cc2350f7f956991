"""Training curves as inline SVG.

Positions are percentages of the plot, so a chart stretches to any screen while its labels keep their size.
"""

import math
from dataclasses import dataclass, field

from minisum.report.markup import escape

Point = tuple[float, float]  # (update step, value)

MAX_POINTS = 160  # a longer curve is drawn as means of neighbouring points
MAX_DOTS = 24  # a shorter curve shows where it was measured
STYLES = 4  # the stylesheet has this many colours for curves, and as many dashes for baselines


@dataclass
class Chart:
    """Named curves over the update step, and named baselines, which are drawn as dashed horizontal lines."""

    title: str
    lines: dict[str, list[Point]]
    levels: dict[str, float] = field(default_factory=dict)


@dataclass
class Axis:
    low: float
    high: float

    def percent(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self, least_gap: float = 0) -> list[float]:
        """Up to six round numbers on the axis: multiples of 1, 2 or 5 times a power of ten."""
        rough = max((self.high - self.low) / 5.5, least_gap)
        power = 10 ** math.floor(math.log10(rough))
        gap = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        return [n * gap for n in range(math.ceil(self.low / gap), math.floor(self.high / gap) + 1)]


def thin(points: list[Point]) -> list[Point]:
    """At most MAX_POINTS finite points, each the mean of a run of neighbours."""
    points = [point for point in points if math.isfinite(point[1])]
    if len(points) <= MAX_POINTS:
        return points
    runs = (points[n * len(points) // MAX_POINTS : (n + 1) * len(points) // MAX_POINTS] for n in range(MAX_POINTS))
    return [(sum(x for x, _ in run) / len(run), sum(y for _, y in run) / len(run)) for run in runs]


def value_axis(values: list[float], levels: list[float]) -> Axis:
    """An axis that holds the values and the baselines near them. A far one would flatten the curve."""
    low, high = min(values), max(values)
    size = max(abs(low), abs(high)) or 1.0
    reach = 2 * max(high - low, size / 10) if high > low else math.inf  # a lone point has no shape to lose
    held = [low, high, *(level for level in levels if math.isfinite(level) and low - reach <= level <= high + reach)]
    low, high = min(held), max(held)
    margin = max((high - low) / 10, size / 100)
    return Axis(max(low - margin, 0) if low >= 0 else low - margin, high + margin)


def number(value: float) -> str:
    """Four significant digits, with no zeros to spare: 31.25, 0.002, 5e-5, 20k."""
    if abs(value) >= 1000:
        return f"{value / 1e6:.4g}M" if abs(value) >= 1e6 else f"{value / 1e3:.4g}k"
    if 0 < abs(value) < 0.001:
        digits, exponent = f"{value:.3e}".split("e")
        return f"{float(digits):g}e{int(exponent)}"
    return f"{value:.4g}"


def figure(chart: Chart) -> str:
    """The chart with its title and legend, or nothing while it has no point to draw."""
    curves = {name: thin(points) for name, points in chart.lines.items()}
    values = [value for points in curves.values() for _, value in points]
    if not values:
        return ""
    across = Axis(0, max(1, *(points[-1][0] for points in chart.lines.values() if points)))
    up = value_axis(values, list(chart.levels.values()))
    shapes, legend = [_grid(across, up)], []
    for n, (name, points) in enumerate(curves.items()):
        if points:
            style = f"curve c{n % STYLES}"
            shapes.append(_curve(style, [(across.percent(x), 100 - up.percent(y)) for x, y in points]))
            legend.append(_key(style, name, number(chart.lines[name][-1][1])))
    for n, (name, level) in enumerate(chart.levels.items()):
        if up.low <= level <= up.high:
            style = f"level d{n % STYLES}"
            shapes.append(_rule(style, 100 - up.percent(level)))
            legend.append(_key(style, name, number(level)))
        else:
            arrow = "↓" if level < up.low else "↑"
            legend.append(f"<li>{arrow} {escape(name)} <b>{number(level)}</b> (off the scale)</li>")
    title = escape(chart.title)
    return (
        f"<figure><figcaption>{title}</figcaption>"
        f'<div class="plot"><svg role="img" aria-label="{title}">{"".join(shapes)}</svg></div>'
        f'<ul class="legend">{"".join(legend)}</ul></figure>'
    )


def _grid(across: Axis, up: Axis) -> str:
    shapes = [_rule("axis", 100)]
    for value in up.ticks():
        y = 100 - up.percent(value)
        shapes += [_rule("grid", y), f'<text class="value" x="-8" y="{y:g}%" dy="4">{number(value)}</text>']
    for step in across.ticks(least_gap=1):
        shapes.append(f'<text class="step" x="{across.percent(step):g}%" y="100%" dy="18">{number(step)}</text>')
    return "".join(shapes)


def _rule(style: str, y: float) -> str:
    return f'<line class="{style}" x2="100%" y1="{y:g}%" y2="{y:g}%"/>'


def _curve(style: str, places: list[Point]) -> str:
    # A polyline takes no percentages, so it lies in a 100 x 100 box that is stretched over the plot.
    path = " ".join(f"{x:g},{y:g}" for x, y in places)
    line = f'<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline points="{path}"/></svg>'
    dots = [f'<circle cx="{x:g}%" cy="{y:g}%" r="2.5"/>' for x, y in places if len(places) <= MAX_DOTS]
    return f'<g class="{style}">{line}{"".join(dots)}</g>'


def _key(style: str, name: str, value: str) -> str:
    return f"<li><svg>{_rule(style, 50)}</svg>{escape(name)} <b>{value}</b></li>"
