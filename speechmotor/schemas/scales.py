"""The clinical scales whose range and unit are known, and the names that sheets give them."""

import re
from functools import lru_cache

from speechmotor.schemas.scores import Scale, column_name

MOTOR_UPDRS = Scale("motor UPDRS", "points", 0, 108)
MDS_UPDRS_III = Scale("MDS-UPDRS part III", "points", 0, 132)
ALSFRS_R = Scale("ALSFRS-R", "points", 0, 48)
ALSFRS_R_BULBAR = Scale("ALSFRS-R bulbar subscore", "points", 0, 12)
INTELLIGIBILITY = Scale("intelligibility", "%", 0, 100)
SPEAKING_RATE = Scale("speaking rate", "words/min", 0, 500)
INTELLIGIBLE_RATE = Scale("intelligible speaking rate", "words/min", 0, 500)

_PART_THREE = "(iii|3|motor|motor(iii|3)|(iii|3)motor)"
_PER_MINUTE = "(wpm|words?(per)?min(ute)?)?"
# Each must match a whole name, less its filler: an item, another part or the grand total is another scale.
_SCALE_BY_NAME = {
    f"mdsupdrs{_PART_THREE}|motormdsupdrs(iii|3)?|updrsmds{_PART_THREE}|np3": MDS_UPDRS_III,
    f"updrs{_PART_THREE}|motorupdrs(iii|3)?": MOTOR_UPDRS,
    "alsfrs(r|revised)?": ALSFRS_R,
    "alsfrsr?b(ulbar)?|bulbaralsfrsr?": ALSFRS_R_BULBAR,
    "(sit|speech|sentence|word)?intelligibility(sit)?(percent|pct|perc)?": INTELLIGIBILITY,
    f"(sit)?(speaking|speech)rate{_PER_MINUTE}": SPEAKING_RATE,
    f"intelligible(speaking|speech)?rate{_PER_MINUTE}|iwpm": INTELLIGIBLE_RATE,
}
_FILLER = re.compile(
    r"total|score|subscore|subscale|scale|sum|part|section|examination|exam|points"
    r"|(?<![a-z])(tot|on|off|meds?|medication|state)(?![a-z])"
)


def unit_of(column: str) -> str:
    """Empty where the column is no known scale."""
    scale = scale_of(column)
    return scale.unit if scale else ""


@lru_cache(maxsize=4096)
def scale_of(column: str) -> Scale | None:
    """The known scale that a column's name stands for."""
    without_range = re.sub(r"_0_[0-9]+$", "", column_name(column))
    name = _FILLER.sub("", without_range).replace("_", "")
    return next((scale for pattern, scale in _SCALE_BY_NAME.items() if re.fullmatch(pattern, name)), None)
