"""Has head motion been taken out already? A Wave export does not say, and correcting twice ruins it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from speechmotor.ingest.rigid import Pose, to_head_frame
from speechmotor.ingest.tracks import (
    is_wave,
    length,
    live_keys,
    scatter_mm,
    six_d_channels,
    stacked,
    surveyed,
    typical,
)
from speechmotor.schemas.arrays import F32
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.motion import Channel, Head, RawMotion

_CLEAR_RATIO = 2.0  # of the sensors' scatter with and without correction
_LEANING_RATIO = 1.25
_NOISE_MM = 0.5  # of scatter
_STILL_MM = 0.15
_CLEARLY_MOVING_MM = 3.0
_BEYOND_SPEECH_MM = 15.0  # no articulator scatters this much within the head
_RAW_BELOW_Z_MM = -160.0  # a head is this deep in a Wave's field; corrected sensors are near the origin
_CORRECTED_ABOVE_Z_MM = -60.0
_HEAD_SIZE_MM = 220.0


class Finding(NamedTuple):
    corrected: bool
    reason: str
    clear: bool = True  # or only a suggestion, which the sensor map may overrule


def findings(raw: RawMotion, references: Sequence[Channel], sensors: Iterable[Channel]) -> list[Finding]:
    """What the file shows, the strongest evidence first."""
    survey = surveyed(raw)
    found = []
    if "corrected" in raw.details:
        found.append(Finding(raw.details["corrected"], f"{raw.details['corrected_by']} says so"))
    six_d = _six_d_reference(survey, references)
    others = [key for key in raw.positions_mm if key != six_d]
    judged = [key for key in live_keys(raw, sensors) if key != six_d] or others
    if not judged:
        return found
    tracks_mm = stacked(survey, judged)
    if six_d:
        movement = _following(tracks_mm, Pose(survey.positions_mm[six_d], survey.quaternions[six_d]))
    elif len(references) >= 3:
        movement = _references_moving(stacked(survey, references), suggest_still=not is_wave(raw))
    else:
        movement = _all_moving(tracks_mm)
    depth = _depth(survey, others, tracks_mm, six_d) if is_wave(raw) else None
    if depth and movement and movement.clear:
        depth = depth._replace(clear=False)
    elif six_d and movement and not movement.clear:
        # Speech that happens to follow the head can lean either way, so a lean only casts doubt on depth.
        if depth and not depth.clear and depth.corrected != movement.corrected:
            depth = None
        movement = None
    found += filter(None, (movement, depth))
    if raw.details.get("usually_corrected"):
        found.append(Finding(True, "files of its format are", clear=False))
    return found


def verdict(found: Sequence[Finding]) -> bool | None:
    """None where there is no evidence, or where clear evidence conflicts."""
    clear = {finding.corrected for finding in found if finding.clear}
    if clear:
        return clear.pop() if len(clear) == 1 else None
    return found[0].corrected if found else None


def decide(raw: RawMotion, head: Head, sensors: Iterable[Channel]) -> Finding:
    """Weigh the file's evidence and the map's word. Refuse to guess, and refuse a false word."""
    found = findings(raw, head.reference, sensors)
    clear = [finding for finding in found if finding.clear]
    if head.corrected is not None:
        # The samples count for more than a sidecar here, as another tool may have changed them since.
        if clear and clear[-1].corrected != head.corrected:
            raise InputError(
                f"{raw.source.name}: the sensor map says `corrected = {str(head.corrected).lower()}`, but "
                f"the file is {describe(clear[-1])}. Remove that line, or check `reference`."
            )
        return Finding(head.corrected, "the sensor map says so")
    if (corrected := verdict(found)) is not None:
        return next(finding for finding in found if finding.corrected == corrected)
    if not found and len(head.reference) >= 3:  # a fit to references that are still already changes nothing
        return Finding(False, "nothing shows that it was corrected", clear=False)
    why = f"it seems {' but also '.join(map(describe, clear))}" if clear else "the file does not show it"
    raise InputError(
        f"{raw.source.name}: cannot tell whether head motion has been taken out already: {why}. "
        "Put `corrected = true` or `corrected = false` under [head] in the sensor map."
    )


def describe(finding: Finding) -> str:
    return f"{'already corrected' if finding.corrected else 'raw'} ({finding.reason})"


def _six_d_reference(raw: RawMotion, references: Sequence[Channel]) -> str | None:
    """The map's, or else the only one in the file."""
    candidates = live_keys(raw, references) if len(references) == 1 else six_d_channels(raw)
    return candidates[0] if len(candidates) == 1 and candidates[0] in raw.quaternions else None


def _median(values: F32) -> float:
    return float(typical(values[:, None])[0])


def _following(tracks_mm: F32, head: Pose) -> Finding | None:
    """Correction steadies raw sensors and shakes corrected ones. With a still head it does neither."""
    before_mm = scatter_mm(tracks_mm)
    after_mm = scatter_mm(np.array([to_head_frame(track, head) for track in tracks_mm]))
    ratio = _median((before_mm + 0.01) / (after_mm + 0.01))
    before, after = _median(before_mm), _median(after_mm)
    change = f"correction takes their scatter from {before:.2f} to {after:.2f} mm"
    clear = max(ratio, 1 / ratio) > _CLEAR_RATIO
    if ratio > _LEANING_RATIO and before > _NOISE_MM:
        return Finding(False, f"the sensors follow the reference: {change}", clear)
    if ratio < 1 / _LEANING_RATIO and after > _NOISE_MM:
        return Finding(True, f"the sensors do not follow the reference: {change}", clear)
    return None


def _references_moving(references_mm: F32, *, suggest_still: bool) -> Finding | None:
    moved_mm = _median(scatter_mm(references_mm))
    if moved_mm > _NOISE_MM:
        return Finding(
            False, f"the references move by {moved_mm:.1f} mm", clear=moved_mm > _CLEARLY_MOVING_MM
        )
    if suggest_still and moved_mm < _STILL_MM:
        return Finding(True, f"the references stay within {moved_mm:.2f} mm", clear=False)
    return None


def _all_moving(tracks_mm: F32) -> Finding | None:
    least_mm = np.fmin.reduce(scatter_mm(tracks_mm))
    if least_mm > _BEYOND_SPEECH_MM:
        return Finding(False, f"every sensor moves by {least_mm:.0f} mm or more")
    return None


def _depth(survey: RawMotion, others: list[str], tracks_mm: F32, six_d: str | None) -> Finding | None:
    """A suggestion, which is clear only if the other reading puts the mouth outside the head."""
    z_mm = _median(typical(stacked(survey, others))[:, 2])
    if not (z_mm < _RAW_BELOW_Z_MM or z_mm > _CORRECTED_ABOVE_Z_MM):
        return None
    corrected, clear = z_mm > _CORRECTED_ABOVE_Z_MM, False
    if six_d:
        if_corrected_mm = _median(length(typical(tracks_mm)))
        if_raw_mm = _median(length(typical(tracks_mm - survey.positions_mm[six_d])))
        near_mm, far_mm = (if_corrected_mm, if_raw_mm) if corrected else (if_raw_mm, if_corrected_mm)
        if far_mm < _HEAD_SIZE_MM < near_mm:  # the suggested reading is the one that puts it outside
            return None
        clear = near_mm < _HEAD_SIZE_MM < far_mm
    return Finding(corrected, f"the sensors' median z is {z_mm:z.0f} mm", clear)
