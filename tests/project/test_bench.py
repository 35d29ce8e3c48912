"""What `make bench` publishes when a peer is missing, fails or wins. Nothing here is timed."""

import sys
from xml.etree import ElementTree

from support.cli import ROOT

sys.path.append(str(ROOT))
from bench import chart, comparison, page
from bench.figures import Comparison, Row
from bench.measures import CELL, COPY, FRESH, THROUGHPUT

OURS = Row("Cloche", "python", "1", outcomes={FRESH.name: 2e-3, CELL.name: 1e-6, COPY.name: 1.0})
PEER = Row("Peer", "python", "2", outcomes={FRESH.name: 1e-3, CELL.name: "a <b>", COPY.name: None})
MISSING = Row("Missing", "python", not_installed="no wheel")
RATES = {"Cloche": 300.0, "Peer": 200.0}
COMPARISON = Comparison([OURS, PEER, MISSING], [FRESH, CELL, COPY], [FRESH])


def test_losses_failures_and_missing_peers_are_published():
    figures = [("t", comparison.judge("Python", FRESH, OURS, peer, 1)) for peer in (PEER, MISSING)]
    lines = page.markdown("A machine.", COMPARISON, figures).splitlines()
    for line in [
        "| Cloche 1 | 2 ms | **1 µs** | **1 s** |",
        "| Peer 2 | **1 ms** | fails | none |",
        "| Missing | not installed | not installed | not installed |",
        "- Peer fails at cell: `a <b>`",
        "- Missing is not installed: `no wheel`",
        "0 of 2 are met.",
        "| t | Python, fresh sandbox | 2 ms (2.00x) | ≤ Peer (1 ms) | **missed** |",
        "| t | Python, fresh sandbox | not measured | ≤ 1x Missing | **failed** |",
    ]:
        assert line in lines


def test_a_rate_meets_its_target_from_above():
    ours, peer = (Row(name, "python", outcomes={THROUGHPUT.name: n}) for name, n in RATES.items())
    verdicts = [comparison.judge("Python", THROUGHPUT, ours, peer, f).met for f in (1.2, 2, None)]
    assert verdicts == [True, False, None]


def test_the_chart_has_a_dot_for_each_number():
    picture = ElementTree.fromstring(chart.draw(COMPARISON))
    assert len(picture.findall(".//{*}circle")) == 4
    assert {"fails", "none", "not installed"} <= set(picture.itertext())


def test_the_page_has_its_place_for_the_figures():
    text = page.PAGE.read_text()
    assert text.index(page.BEGIN) < text.index(page.END)
