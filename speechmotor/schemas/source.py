"""Where a signal came from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A device file. Its folder is not kept, as paths hold people's names."""

    name: str
    sha256: str
    format: str
