"""What the charts share. Each panel is drawn once, as SVG, and the page and the files show that same drawing."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from xml.etree import ElementTree

import altair as alt
import polars as pl
import vl_convert

from biasdial.analysis.caveats import as_sentences
from biasdial.analysis.rows import Measured
from biasdial.report.results import Results
from biasdial.report.tables.formats import printable
from biasdial.report.wording import capitalised, joined, with_subset

# Okabe and Ito's colours, which stay apart under colour blindness, and greys that show on white and on black.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY, SILVER = PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777", "#B0B0B0",
)  # fmt: skip
WIDTH, HEIGHT = 360, 200  # of a whole panel, which fits a phone, and of a plot
_GAP, _LINE, _CHARACTER = 24, 16, 6.6  # between panels, of text, and of one letter
_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"}
_STYLE = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "mark": {"aria": False},
    "axis": _TEXT | {"gridColor": "#eeeeee", "labelLimit": 150, "titleLimit": WIDTH - 40, "labelSeparation": 6},
    "legend": _TEXT | {"orient": "top", "title": None, "symbolOpacity": 1, "labelLimit": 130, "offset": 8},
}


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    layers: Sequence[alt.Chart]
    height: int = HEIGHT
    keys: Sequence[str] = ()  # a sentence for each kind of mark, so that a caption names only what is drawn
    caveat: str | None = None
    finding: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.title, self.subtitle]))

    @property
    def notes(self) -> list[str]:
        """The lines under its title."""
        return list(filter(None, [self.subtitle, self.finding]))

    @cached_property
    def svg(self) -> str:
        spec = alt.layer(*self.layers).to_dict(validate=False) | {"width": WIDTH, "height": self.height}
        return as_svg(spec | {"autosize": {"type": "fit-x", "contains": "padding"}, "padding": 4})


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    panels: Sequence[Panel]
    about: str = ""

    @property
    def caveats(self) -> str:
        return joined(*as_sentences((panel.name, panel.caveat) for panel in self.panels))

    @property
    def key(self) -> str:
        return joined(*dict.fromkeys(key for panel in self.panels for key in panel.keys))

    def drawn(self, note: str) -> str:
        """The panels in a grid. The caption is for the paper to set, but what qualifies the figures goes with them."""
        columns = min(len(self.panels), 2 if len(self.panels) < 7 else 3)
        parts, top = [], 0.0
        for start in range(0, len(self.panels), columns):
            row, room = self.panels[start : start + columns], WIDTH / _CHARACTER
            titles = [(_lines([panel.title], room / 1.1), _lines(panel.notes, room)) for panel in row]
            below = top + _LINE * max(len(title) + len(subtitle) for title, subtitle in titles) + 4
            for place, (panel, (title, subtitle)) in enumerate(zip(row, titles, strict=True)):
                left = place * (WIDTH + _GAP)
                parts += [_text(title, left, top, "bold"), _text(subtitle, left, top + _LINE * len(title))]
                parts.append(_placed(panel.svg, left, below))
            top = below + max(size_of(panel.svg)[1] for panel in row) + _GAP / 2
        return with_footnote("".join(parts), columns * (WIDTH + _GAP) - _GAP, top, joined(self.caveats, note))


def as_svg(spec: Mapping[str, object]) -> str:
    """A point's description becomes its tooltip."""
    svg = vl_convert.vegalite_to_svg({**spec, "config": _STYLE, "background": None})
    return re.sub(r'<path aria-label="([^"]*)"([^>]*)/>', r"<path\2><title>\1</title></path>", svg)


def size_of(svg: str) -> tuple[float, float]:
    root = ElementTree.fromstring(svg)
    return float(root.attrib["width"]), float(root.attrib["height"])


def with_footnote(drawing: str, width: float, height: float, footnote: str) -> str:
    lines = _lines([footnote], width / _CHARACTER)
    width, bottom = width + 16, height + _LINE * len(lines) + 16
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{bottom:g}" '
        f'viewBox="0 0 {width:g} {bottom:g}"><rect width="100%" height="100%" fill="white"/>'
        f"{_placed(drawing + _text(lines, 0, height), 8, 8)}</svg>"
    )


def _placed(drawing: str, left: float, top: float) -> str:
    return f'<g transform="translate({left:g},{top:g})">{drawing}</g>'


def _lines(texts: Iterable[str], characters: float) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(printable(text), int(characters), break_on_hyphens=False)]


def _text(lines: Iterable[str], left: float, top: float, weight: str = "normal") -> str:
    font = f'font-family="{_STYLE["font"]}" font-size="12" font-weight="{weight}"'
    return "".join(
        f'<text x="{left + 4:g}" y="{top + _LINE * number - 4:g}" {font}>{escape(line, quote=False)}</text>'
        for number, line in enumerate(lines, 1)
    )


def pictures(svg: str) -> dict[str, bytes]:
    """By file ending."""
    return {"svg": svg.encode(), "png": vl_convert.svg_to_png(svg, scale=2), "pdf": vl_convert.svg_to_pdf(svg)}


def chart(frame: pl.DataFrame) -> alt.Chart:
    frame = frame.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", " "))  # an SVG file may hold none
    return alt.Chart(alt.InlineData(values=frame.to_dicts()))


def points(base: alt.Chart, size: int = 70, opacity: float = 1) -> alt.Chart:
    """Each has the column `tooltip`."""
    return base.mark_point(filled=True, size=size, opacity=opacity, aria=True).encode(description="tooltip:N")


def rule(axis: str, value: float | None, dashed: bool = False) -> list[alt.Chart]:
    if value is None:
        return []
    line = chart(pl.DataFrame({"at": [value]})).mark_rule(color=GREY, strokeDash=[5, 4] if dashed else [1, 0])
    return [line.encode(x="at:Q") if axis == "x" else line.encode(y="at:Q")]


def band(reach: float) -> alt.Chart:
    """To either side of 0."""
    frame = pl.DataFrame({"low": [-reach], "high": [reach]})
    return chart(frame).mark_rect(color=GREY, opacity=0.18).encode(x="low:Q", x2="high:Q")


def colour(colours: Mapping[str, str], columns: int = 3, has_legend: bool = True) -> alt.Color:
    """By the column `kind`."""
    scale = alt.Scale(domain=list(map(printable, colours)), range=list(colours.values()))
    return alt.Color("kind:N", scale=scale, legend=alt.Legend(columns=columns) if has_legend else None)


def intervals(base: alt.Chart, title: str) -> list[alt.Chart]:
    """Of the columns `value`, `low` and `high`, one to a `label`."""
    base = base.encode(y=alt.Y("label:N", title=None, sort=None))
    x = alt.X("low:Q", title=title, scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(tickCount=5))
    return [base.mark_rule(strokeWidth=2).encode(x=x, x2="high:Q"), points(base).encode(x="value:Q")]


def title_of(results: Results, measure: Measured) -> str:
    return with_subset(results.benchmark_name(measure.benchmark), measure.subset)


def metric_title(results: Results, benchmark: str, metric: str) -> str:
    return capitalised(printable(results.metric_name(benchmark, metric)))
