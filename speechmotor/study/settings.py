"""From options as users type them to the settings that features are computed with."""

from collections.abc import Mapping
from dataclasses import replace

from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.features import FeatureSettings
from speechmotor.schemas.units import quantity

Quantity = str | float  # "20Hz", or a bare number in the option's usual unit


def refuse_unknown(options: Mapping[str, object], known: type) -> None:
    """Python does not check a TypedDict's keys, and a misspelt option must not be ignored."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise UsageError(
            f"There is no option `{min(unknown)}`. There are: {', '.join(known.__annotations__)}."
        )


def positive(value: Quantity | None, unit: str, option: str) -> float | None:
    if value is None:
        return None
    if not (amount := quantity(str(value), unit)) > 0:
        raise UsageError(f"{option} must be above 0, not {value}.")
    return amount


def feature_settings(
    *,
    encoder: str | None = None,
    window: Quantity | None = None,
    shift: Quantity | None = None,
    tier: str | None = None,
) -> FeatureSettings:
    """Naming an encoder is the user's request to download it."""
    usual = FeatureSettings()
    settings = FeatureSettings(
        window_s=positive(window, "s", "--window") or usual.window_s,
        shift_s=positive(shift, "s", "--shift") or usual.shift_s,
        tier=tier,
    )
    return with_encoder(settings, encoder, download=True) if encoder else settings


def with_encoder(settings: FeatureSettings, name: str, *, download: bool) -> FeatureSettings:
    from speechmotor.study.encoders import resolve

    folder, sha256 = resolve(name, download=download)
    return replace(settings, encoder=str(folder), encoder_sha256=sha256)
