"""The `.wco` file in which WaveFront keeps a recording's settings."""

import configparser
import logging
import re
from pathlib import Path
from typing import Any

from speechmotor.ingest.text import number, read_text
from speechmotor.ingest.wave_layouts import tool_channels
from speechmotor.schemas.errors import InputError

_logger = logging.getLogger(__name__)


def read_sidecar(path: Path) -> dict[str, Any]:
    """What the file states, under the names of `RawMotion.details`. A damaged file states nothing."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(read_text(path, limit_mb=1))
    except (
        configparser.Error,
        InputError,
        AttributeError,
    ):  # the last is for an indented line after a bare key
        _logger.warning("%s: this is not a WaveFront settings file, and was not used.", path)
        return {}
    settings = {key: (value or "").lower() for section in parser.values() for key, value in section.items()}
    details: dict[str, Any] = {}
    if (rate_hz := number(settings.get("frequency", ""))) and 0 < rate_hz < 1e6:
        details["nominal_rate_hz"] = rate_hz
    if settings.get("smptech") == "1":  # it counts from 0
        details["speech_channel"] = 1
    references = {value for key, value in settings.items() if re.fullmatch(r"tool_[0-9]+_ref", key)}
    if references & {"true", "false"}:
        details |= {"corrected": "true" in references, "corrected_by": "the .wco file beside it"}
    labels = {key.removesuffix("_label"): value for key, value in settings.items() if key.endswith("_label")}
    channels = tool_channels(labels.values())
    six_d = [
        channels.get(label.upper()) for tool, label in labels.items() if settings.get(f"{tool}_dof") == "6"
    ]
    if any(six_d):
        details["six_d_channels"] = list(filter(None, six_d))
    return details
