"""Charts as plain SVG, which needs no script and no network."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from fairshot.arrays import Floats
from fairshot.reports.pages.templating import templates

Mark = Literal["line", "path", "dots", "specks", "guide", "ring"]

# Okabe and Ito's colours, which people with any kind of colour blindness can tell apart.
COLOURS = "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31"
_GUIDE = "#8a90a0"
_WIDTH = 400
_RIGHT = 376  # Where the x axis ends.
_UP = 240, 34
_LEGEND_TOP = 296
_LEGEND_LINE = 17
_LETTER = 7
_LINE = 16
_TITLE_LETTERS = 44
_Y_TITLE_LETTERS = 32


@dataclass(frozen=True)
class Series:
    """A `guide` is a grey dashed line, and a `ring` marks a point. `spread` is half of each point's interval."""

    name: str
    x: ArrayLike
    y: ArrayLike
    mark: Mark = "line"
    spread: ArrayLike | None = None
    colour: int | None = None


@dataclass(frozen=True)
class Axis:
    """A `root` scale keeps values near zero apart. `names` label the whole numbers from 0."""

    title: str
    style: str = ",g"
    root: bool = False
    zero: bool = False
    names: Sequence[str] = ()

    def ticks(self, values: Floats) -> list[tuple[float, str]]:
        """Round values that span the data."""
        if self.names:
            return [(-0.4, ""), *enumerate(self.names), (len(self.names) - 0.6, "")]
        low = 0 if self.zero or self.root else float(f"{values.min():.10g}")
        high = float(f"{values.max():.10g}")
        span = high - low or abs(high) or 1
        unit = 10 ** math.floor(math.log10(span / 4))
        step = unit * next(factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
        first = math.floor(low / step + 1e-9)
        marks = [step * at for at in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        if self.root:
            marks = [0, *(float(f"{marks[-1] * share:.1g}") for share in (1 / 25, 1 / 5, 1 / 2)), marks[-1]]
        style = self.style
        # Ticks that are closer than the style can show would read alike, or be rounded to other values.
        if (fixed := re.search(r"\.(\d)([f%])$", style)) and not self.root:
            needed = -math.floor(math.log10(step * (100 if fixed[2] == "%" else 1)) + 1e-9)
            style = f"{style[: fixed.start()]}.{max(int(fixed[1]), needed)}{fixed[2]}"
        return [(mark, format(round(mark, 12) + 0, style)) for mark in marks]

    def placed(self, values: ArrayLike, ticks: list[tuple[float, str]], start: float, end: float) -> Floats:
        """Where the values fall between two coordinates."""
        shares = np.clip((np.asarray(values, float) - ticks[0][0]) / (ticks[-1][0] - ticks[0][0]), 0, 1)
        places: Floats = np.round(start + (end - start) * (np.sqrt(shares) if self.root else shares), 1)
        return places


@dataclass(frozen=True)
class Chart:
    """`note` says how to read it."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""

    def svg(self) -> Markup:
        """A whole picture, to put in a page or to save."""
        spans = [
            np.asarray(one.y, float) + sign * np.nan_to_num(0 if one.spread is None else np.asarray(one.spread, float))
            for one in self.series
            for sign in (-1, 1)
        ]
        values = np.concatenate([np.asarray(one.y, float) for one in self.series])
        if re.fullmatch(r"\.\d%", self.y.style) and 0 <= values.min() <= values.max() <= 1:
            spans = [np.clip(span, 0, 1) for span in spans]  # A share's interval stops at 0 and at 100%.
        x_ticks = self.x.ticks(np.concatenate([np.asarray(one.x, float) for one in self.series]))
        y_ticks = self.y.ticks(np.concatenate(spans))
        title = textwrap.wrap(self.title, _TITLE_LETTERS)
        y_title = textwrap.wrap(self.y.title, _Y_TITLE_LETTERS)
        across = 10 + _LINE * len(y_title) + _LETTER * max(len(text) for _, text in y_ticks), _RIGHT
        drawn = []
        left = 8.0
        top = _LEGEND_TOP
        coloured = 0
        for one, low, high in zip(self.series, spans[::2], spans[1::2], strict=True):
            colour = COLOURS[(coloured if one.colour is None else one.colour) % len(COLOURS)]
            coloured += one.mark != "guide"
            name = one.name if len(one.name) <= 44 else one.name[:43] + "…"
            if name and left + 20 + _LETTER * len(name) > _WIDTH:
                left = 8
                top += _LEGEND_LINE
            heights = (self.y.placed(y, y_ticks, *_UP) for y in (one.y, low, high))
            points = np.column_stack([self.x.placed(one.x, x_ticks, *across), *heights]).tolist()
            style = {"mark": one.mark, "colour": _GUIDE if one.mark == "guide" else colour}
            drawn.append(style | {"name": name, "points": points, "key": (left, top)})
            left += 32 + _LETTER * len(name) if name else 0
        ticks = {
            "x_ticks": [(self.x.placed(value, x_ticks, *across), text) for value, text in x_ticks],
            "y_ticks": [(self.y.placed(value, y_ticks, *_UP), text) for value, text in y_ticks],
        }
        template = templates().get_template("chart.svg.jinja")
        box = _WIDTH, top + 10, *across, *_UP
        return Markup(
            template.render(ticks, chart=self, title=title, y_title=y_title, line=_LINE, series=drawn, box=box)
        )


def sorted_curve(name: str, values: Floats, points: int = 200) -> Series:
    """The values from lowest to highest, against the share of them."""
    shares = np.linspace(0, 1, points + 1)
    return Series(name, shares, np.quantile(values, shares, method="nearest"))
