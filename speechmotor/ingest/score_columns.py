"""The values in a sheet's columns: numbers or text, inside their scale where it is known."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from speechmotor.ingest.cells import as_meant, is_missing, is_number
from speechmotor.ingest.sheets import Sheet, SheetRow
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.scales import INTELLIGIBILITY, scale_of
from speechmotor.schemas.scores import Scale, covariate_of

Value = float | str


def holds_numbers(cells: Iterable[str]) -> bool:
    """Whether at least half of a column's filled cells are numbers."""
    votes = [is_number(cell) for cell in cells if not is_missing(cell)]
    return 2 * sum(votes) >= len(votes)


def read_values(
    sheet: Sheet, rows: Sequence[SheetRow], places: Iterable[int], refused: list[str]
) -> list[dict[str, Value]]:
    """Each row's values by column name. A cell that cannot be right joins `refused`; its row goes on."""
    values: list[dict[str, Value]] = [{} for _ in rows]
    for place in places:
        name, scale = sheet.names[place], scale_of(sheet.header[place])
        cells = {
            n: as_meant(row.cells[place]) for n, row in enumerate(rows) if not is_missing(row.cells[place])
        }
        if covariate_of(name) in ("sex", "site", "device"):  # labels, even where some look like numbers
            is_numeric = all(map(is_number, cells.values()))
        else:
            is_numeric = holds_numbers(cells.values()) or bool(scale and any(map(is_number, cells.values())))
        column: dict[int, Value] = {}
        spellings = {} if is_numeric else _usual_spellings(cells.values())
        for n, cell in cells.items():
            try:
                if not is_numeric:
                    column[n] = spellings[cell]
                elif cell.casefold() != "none":
                    column[n] = number_in(sheet, cell, scale)
            except InputError as error:
                refused.append(f"{sheet.at(rows[n], place)}: {error}")
        if scale == INTELLIGIBILITY and is_numeric and 0 < max(map(float, column.values()), default=0) <= 1:
            refused.append(
                f"{sheet.name}, {sheet.header[place]}: no value is above 1, so these look like fractions, "
                "which is also how Excel keeps cells shown with %. Give percentages as plain numbers, 0-100."
            )
            continue
        for n, value in column.items():
            values[n][name] = value
    return values


def _usual_spellings(cells: Iterable[str]) -> dict[str, str]:
    """`Yes`, `yes` and `yes.` are one label, kept in its most frequent spelling."""
    usual: dict[str, str] = {}
    return {
        cell: usual.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        for cell, _ in Counter(cells).most_common()
    }


def number_in(sheet: Sheet, cell: str, scale: Scale | None = None) -> float:
    """A cell of a column of numbers. The InputError leaves it to the caller to say where the cell is."""
    value = sheet.numbers.value(cell)
    if value is None:
        raise InputError(f"{cell!r} is not a number, in a column of numbers. Correct it, or leave it empty.")
    if scale and not scale.low <= value <= scale.high:
        raise InputError(
            f"{cell} is outside the range of {scale.name}, {scale.low:g} to {scale.high:g} {scale.unit}. "
            "Correct it, or leave it empty."
        )
    return value
