"""Metrics as Markdown tables."""

import math
from collections.abc import Iterable, Mapping, Sequence

from isoline.review.scoring.bootstrap import Estimate

Cell = str | int | float | Estimate | None
UNDEFINED = "–"


def format_cell(cell: Cell, decimals: int = 3) -> str:
    if isinstance(cell, Estimate):
        if not math.isfinite(cell.value):
            return UNDEFINED
        return f"{cell.value:.{decimals}f} ({cell.low:.{decimals}f} to {cell.high:.{decimals}f})"
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}" if math.isfinite(cell) else UNDEFINED
    if isinstance(cell, int):
        return f"{cell:,}"
    return UNDEFINED if cell is None else cell


def format_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], decimals: int = 3) -> str:
    lines = [header, ["---"] * len(header), *([format_cell(cell, decimals) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_metric_table(
    row_heading: str, columns: Mapping[str, tuple[str, int]], rows: Mapping[str, Mapping[str, Cell]]
) -> str:
    """`columns` maps a metric's key to its heading and decimals; `rows` maps a name to its metrics."""
    return format_table(
        [row_heading, *(heading for heading, _ in columns.values())],
        (
            [name, *(format_cell(metrics.get(key), decimals) for key, (_, decimals) in columns.items())]
            for name, metrics in rows.items()
        ),
    )
