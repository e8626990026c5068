"""Aligned columns, and numbers with no more digits than they deserve."""

from collections.abc import Iterable, Sequence

Cell = str | float | None


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{round(value, 6):.{digits}g}"


def bounds(interval: tuple[float, float] | None) -> str:
    return f"{number(interval[0])} to {number(interval[1])}" if interval else "-"


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
    """Text goes to the left and numbers to the right. No cell is cut or wrapped."""
    rows = list(rows)
    numeric = [any(isinstance(row[place], int | float) for row in rows) for place in range(len(header))]
    lines = [list(header), ["-" * len(name) for name in header], *([*map(_cell, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [(str.rjust if right else str.ljust, width) for right, width in zip(numeric, widths, strict=True)]
    return [
        "  ".join(pad(cell, width) for cell, (pad, width) in zip(line, pads, strict=True)).rstrip()
        for line in lines
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print("\n".join(table_lines(header, rows)))


def print_list(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{title}")
        print("\n".join(f"  {line}" for line in lines))


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else number(value)
