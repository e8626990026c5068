"""Quantities as people type them. Past this boundary, numbers are plain and names carry their unit."""

import math
import re
from functools import cache
from typing import Any

from speechmotor.schemas.errors import UsageError

# pint would evaluate whole expressions, so it is given the unit's name alone.
_QUANTITY = re.compile(
    r"\s*([-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?)\s*([^\W\d_]{0,24})\s*"
)
_SI_SPELLINGS = {"hz": "Hz", "khz": "kHz"}


def quantity(text: str, unit: str) -> float:
    """`20Hz`, `70ms` or `7 days` as a number of `unit`s. A bare number is already in that unit."""
    hint = f"Write a number and a unit, such as `20 {unit}`."
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise UsageError(f"{text!r} is not a quantity. {hint}")
    digits, given = match.groups()
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}", digits):
        raise UsageError(
            f"{text!r} is ambiguous. Write {digits.replace(',', '')} or {digits.replace(',', '.')}."
        )
    value = float(digits.replace(",", "."))
    if given.casefold() not in ("", unit.casefold(), f"{unit.casefold()}s"):
        factor = _factor(given, unit)
        if factor is None:
            raise UsageError(f"{text!r}: {given} cannot be converted to {unit}. {hint}")
        value *= factor
    if not math.isfinite(value):
        raise UsageError(f"{text!r} is too large. {hint}")
    return value


def _factor(given: str, unit: str) -> float | None:
    """Lower case comes second: to pint, `MM` is megamolar and `MS` megasiemens."""
    import pint

    for spelling in (given, _SI_SPELLINGS.get(given.lower(), given.lower())):
        try:
            return float(_registry().Quantity(1.0, spelling).to(unit).magnitude)
        except (pint.PintError, ValueError):
            continue
    return None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
