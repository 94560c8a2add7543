"""The certificate's curves."""

import altair as alt

from biasdial.report.certificate.cards import Card, Certificate
from biasdial.report.certificate.lines import caveat_of
from biasdial.report.charts.axes import DIAL_WIDTH, curve_key, dose_panel
from biasdial.report.charts.drawing import Figure, Panel, title_of, with_caveats
from biasdial.report.results import Results


def card_panel(results: Results, card: Card) -> Panel | None:
    return dose_panel(results, card.row) if card.row["on_axis"] else None


def certificate_figure(results: Results, certificates: list[Certificate]) -> Figure:
    """For the files. On the page, each curve stands in its own card."""
    cards = [card for certificate in certificates for card in certificate.cards]
    panels: list[Panel] = [
        panel.properties(title=alt.Title(title_of(card.row), subtitle=[f"On {card.row['axis']}", card.headline]))
        for card in cards
        if (panel := card_panel(results, card))
    ]
    caption = with_caveats(curve_key(results), (card.row for card in cards), caveat_of)
    return Figure("certificate", "certificate", "Certificate", caption, panels, DIAL_WIDTH)
