"""What `measure` gives back."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from speechmotor.schemas.measures import Assessment

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("file", "trial", "measure", "value", "unit", "verdict", "reason")


@dataclass(frozen=True)
class Measured:
    """Each file's measures and quality, and the reasons why other files have none."""

    assessments: dict[str, Assessment]
    refused: tuple[str, ...]

    @property
    def rows(self) -> list[dict[str, object]]:
        return [
            {"file": file, **asdict(measure)}
            for file, found in self.assessments.items()
            for measure in found.measures
        ]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=COLUMNS)
