"""Dates as people write them. Where day and month could be swapped, nothing is guessed."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from speechmotor.schemas.errors import InputError, UsageError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = "january february march april may june july august september october november december"
_TIME_OF_DAY = re.compile(r"(?:,? +|t)[0-9]{1,2}:[0-9]{2}.*")
_EXCEL_EPOCH = date(1899, 12, 30)
_YEARS = range(1950, 2100)

_Readings = dict[str, date]  # by the order that gives it


class Dates:
    """Reads the dates of one column, which share an order: 25/03/2024 settles 01/02/2024."""

    def __init__(self, cells: Iterable[str], order: str | None = None) -> None:
        if order is not None and order.lower() not in DATE_ORDERS:
            raise UsageError(f"--date-order is {order!r}. Give one of {', '.join(DATE_ORDERS)}.")
        self._stated = order and order.lower()
        self._orders = {self._stated} if self._stated else set(DATE_ORDERS)
        for cell in () if order else set(cells):
            self._orders &= set(_readings(cell) or DATE_ORDERS)

    def iso(self, cell: str) -> str:
        """YYYY-MM-DD. The InputError leaves it to the caller to say where the cell is."""
        readings = _readings(cell, year_may_lead=self._stated == "ymd")
        days = {day for order, day in readings.items() if order in self._orders}
        if not days and not self._stated:  # a column of mixed orders
            days = set(readings.values())
        if not days:
            order = f" in the order {self._stated}" if readings else ""
            raise InputError(f"{cell!r} is not a date{order}. Write it as YYYY-MM-DD.")
        if len(days) > 1:
            raise InputError(
                f"the date {cell!r} is ambiguous: it may be {' or '.join(map(str, sorted(days)))}. "
                "Give --date-order dmy, mdy or ymd, or write it as YYYY-MM-DD."
            )
        return days.pop().isoformat()


def is_date(text: str) -> bool:
    return bool(_readings(text))


def date_in_name(session: str) -> str | None:
    """The date of a session that is named after it."""
    return session if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", session) and is_date(session) else None


def _readings(cell: str, *, year_may_lead: bool = False) -> _Readings:
    text = _TIME_OF_DAY.sub("", cell.strip().casefold()[:80])
    if re.fullmatch(r"[2-6][0-9]{4}([.,][0-9]+)?", text):  # a date cell that lost its format
        return dict.fromkeys(DATE_ORDERS, _EXCEL_EPOCH + timedelta(int(text[:5])))
    if re.fullmatch(r"[0-9]{6}|[0-9]{8}", text):
        year_first, year_last = (text[:-4], text[-4:-2], text[-2:]), (text[:2], text[2:4], text[4:])
        if len(text) == 8 and (day := _day(year_first, "ymd")):
            return dict.fromkeys(DATE_ORDERS, day)
        return _possible(year_last, DATE_ORDERS)
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=[0-9])(st|nd|rd|th)\b|\bof\b", "", text)
    parts = tuple(re.findall(r"[0-9]+|[^\W\d_]+", text))
    if len(parts) != 3:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        order = "mdy" if parts[0].isalpha() else "dmy"
    else:
        # Nobody starts with a two-digit year before a slash or a dot, unless they say so.
        year_may_lead = year_may_lead or not re.search(r"[/.]", text)
        return _possible(parts, DATE_ORDERS if year_may_lead else DATE_ORDERS[:2])
    day = _day(parts, order)
    return dict.fromkeys(DATE_ORDERS, day) if day else {}


def _possible(parts: tuple[str, ...], orders: tuple[str, ...]) -> _Readings:
    return {order: day for order in orders if (day := _day(parts, order))}


def _day(parts: tuple[str, ...], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    for number, name in enumerate(_MONTHS.split(), 1):
        if len(month) >= 3 and name.startswith(month):
            month = str(number)
    try:
        century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900
        found = date(century + int(year), int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return found if found.year in _YEARS else None
