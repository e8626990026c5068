"""From phone recordings and articulograph exports to speech measures and predicted clinical scores."""

from typing import TYPE_CHECKING, Any

from speechmotor.schemas.version import __version__

if TYPE_CHECKING:
    from speechmotor.study.api import Study

__all__ = ["Study", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `speechmotor --help` does not pay for numpy.
    if name == "Study":
        from speechmotor.study.api import Study

        return Study
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
