"""The comparison as an SVG picture: a panel for each measure, and a line for each contender."""

import math
from collections.abc import Callable, Iterator
from html import escape

from .figures import Comparison, Measure, Row, share

COLUMNS = 3
MARGIN, NAMES, PLOT, VALUES = 16, 122, 140, 70
LINE, HEADING, GAP = 16, 40, 8
OURS, THEIRS, INK, FAINT, GRID = "#c2410c", "#64748b", "#1e293b", "#64748b", "#e2e8f0"
LEGEND = (
    "Orange is Cloche.",
    "Python is above the gap, JavaScript below.",
    "",
    "Each grid line is ten times the last,",
    "but a quarter more for habit programs.",
)


def text(x: float, y: float, words: str, colour: str = INK, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}"{style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{GRID}"/>'


def scale(measure: Measure, rows: list[Row]) -> tuple[Callable[[float], float], int]:
    """Where a value lies, from 0 to 1, and into how many parts the grid divides that."""
    if measure.show is share:
        return float, 4
    values = [row.outcomes.get(measure.name) for row in rows]
    powers = [math.log10(each) for each in values if isinstance(each, float) and each > 0] or [0]
    low = math.floor(min(powers))
    parts = max(1, math.ceil(max(powers)) - low)
    return lambda value: (math.log10(value) - low) / parts if value > 0 else 0, parts


def panel(measure: Measure, comparison: Comparison) -> Iterator[str]:
    place, parts = scale(measure, comparison.rows)
    yield text(
        0,
        14,
        measure.name[0].upper() + measure.name[1:],
        style=' font-size="13" font-weight="bold"',
    )
    yield text(0, 28, "more is better" if measure.more_is_better else "less is better", FAINT)
    top = HEADING - 4
    for rows in comparison.by_language().values():
        for part in range(parts + 1):
            x = NAMES + PLOT * part / parts
            yield line(x, top, x, top + LINE * len(rows))
        for row in rows:
            middle = top + LINE / 2
            colour, style = (OURS, ' font-weight="bold"') if row.ours else (INK, "")
            yield text(NAMES - 8, middle + 4, row.name, colour, f'{style} text-anchor="end"')
            if isinstance(value := row.outcomes.get(measure.name), float):
                x = NAMES + PLOT * place(value)
                yield line(NAMES, middle, x, middle)
                fill = OURS if row.ours else THEIRS
                yield f'<circle cx="{x:.1f}" cy="{middle:.0f}" r="4" fill="{fill}"/>'
                yield text(x + 8, middle + 4, row.shown(measure), colour, style)
            else:
                yield text(NAMES + 4, middle + 4, row.shown(measure), FAINT, ' font-style="italic"')
            top += LINE
        top += GAP


def draw(comparison: Comparison) -> str:
    width, height = NAMES + PLOT + VALUES, HEADING + LINE * len(comparison.rows) + 3 * GAP
    panels = [list(panel(measure, comparison)) for measure in comparison.measures]
    panels.append([text(24, HEADING + 8 + LINE * at, words) for at, words in enumerate(LEGEND)])
    across = 2 * MARGIN + COLUMNS * width
    down = 2 * MARGIN + math.ceil(len(panels) / COLUMNS) * height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {across} {down}" width="{across}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="11">',
        "<title>Cloche beside its peers</title>",
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for number, shapes in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        corner = f"{MARGIN + column * width} {MARGIN + row * height}"
        parts.append(f'<g transform="translate({corner})">{"".join(shapes)}</g>')
    return "\n".join([*parts, "</svg>", ""])
