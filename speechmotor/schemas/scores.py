"""Clinical scores and other facts about people."""

import re
import unicodedata
from dataclasses import dataclass

_NAMES_BY_COVARIATE = {
    "age": r"age(_(in_)?(years|yrs|yr|y)|_at_(visit|recording|baseline|enroll?ment))?",
    "sex": r"(sex|gender)(_(m_f|f_m|at_birth))?",
    "site": r"(study_)?(site|centre|center|clinic|hospital)(_(id|code|name))?",
    "device": r"(recording_)?(device|microphone)(_(id|model|type))?",
}


@dataclass(frozen=True)
class Score:
    """One cell of a score sheet. Without a session it holds for every visit of the subject."""

    subject: str
    session: str | None
    column: str
    value: float | str


@dataclass(frozen=True)
class Scale:
    """A known clinical scale. A score outside it is refused, and a prediction stays inside it."""

    name: str
    unit: str
    low: float
    high: float


def column_name(text: str) -> str:
    """The name under which a column is kept and looked up: `Motor UPDRS ` is `motor_updrs`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def covariate_of(column: str) -> str | None:
    """`age`, `sex`, `site` or `device`, where the column holds one of these: `Gender` holds `sex`."""
    name = column_name(column)
    return next((key for key, names in _NAMES_BY_COVARIATE.items() if re.fullmatch(names, name)), None)
