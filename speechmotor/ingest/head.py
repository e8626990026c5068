"""Taking head motion out of a recording, once."""

from typing import NamedTuple

import numpy as np

from speechmotor.ingest.channels import listed
from speechmotor.ingest.correction_evidence import decide, describe
from speechmotor.ingest.rigid import MAX_RESIDUAL_MM, Pose, fit_pose, to_head_frame
from speechmotor.ingest.tracks import key_of, length, live_keys, stacked, surveyed, typical
from speechmotor.schemas.arrays import F32, F64
from speechmotor.schemas.errors import InputError
from speechmotor.schemas.motion import Channel, Head, RawMotion

MAX_MISSING_SHARE = 0.5

_SAME_FRAME_MM = 2.0
_LEAST_BREADTH_MM = 5.0  # of the references, across the line that fits them best


class HeadFrame(NamedTuple):
    """How a recording's positions come into the frame of the head."""

    pose: Pose | None  # None where they are in it already
    steps: tuple[str, ...]

    def apply(self, positions_mm: F32) -> F32:
        return to_head_frame(positions_mm, self.pose) if self.pose else positions_mm


def head_frame(raw: RawMotion, head: Head, sensors: list[Channel], template_mm: F64 | None) -> HeadFrame:
    """Decide whether the file is raw, and if so find the head's pose at each sample."""
    stated_corrected = raw.details.get("corrected") if head.corrected is None else head.corrected
    if not stated_corrected:
        _require_live_references(raw, head)
    finding = decide(raw, head, sensors)
    step = f"recognised as {describe(finding)}"
    if finding.corrected:
        pose = None if template_mm is None else _pose_of_frame(raw, head, template_mm)
        return HeadFrame(pose, (step, "aligned its references with the session's") if pose else (step,))
    if not head.reference:
        raise InputError(
            f"{raw.source.name}: it is {describe(finding)}, but the sensor map has no `reference` under "
            f"[head]. Give one 6D sensor or three 5D sensors on the head. {inspect_hint(raw)}"
        )
    pose = _six_d_pose(raw, head) if len(head.reference) == 1 else _fitted_pose(raw, head, template_mm)
    lost_share = np.isnan(pose.quaternion[:, 0]).mean()
    if lost_share > MAX_MISSING_SHARE:
        raise InputError(
            f"{raw.source.name}: the head's reference (channel {listed(head.reference)}) is not tracked in "
            f"{lost_share:.0%} of the recording, so head motion cannot be taken out. Record it again."
        )
    kind = "the 6D reference on channel" if len(head.reference) == 1 else "a rigid fit to channels"
    return HeadFrame(pose, (step, f"corrected for head motion by {kind} {listed(head.reference)}"))


def inspect_hint(raw: RawMotion) -> str:
    return (
        f"Channels with data: {listed(raw.positions_mm)}. "
        f"Run `speechmotor inspect {raw.source.name}` to see them."
    )


def dead_channel_error(raw: RawMotion, name: str, channel: Channel) -> InputError:
    return InputError(
        f"{raw.source.name}: the sensor map puts {name} on channel {channel}, which has no valid sample. "
        + inspect_hint(raw)
    )


def _require_live_references(raw: RawMotion, head: Head) -> None:
    dead = [channel for channel in head.reference if key_of(raw, channel) is None]
    if dead and len(head.reference) - len(dead) < 3:
        raise dead_channel_error(raw, "the head's reference", dead[0])


def _six_d_pose(raw: RawMotion, head: Head) -> Pose:
    [key] = live_keys(raw, head.reference)
    if key not in raw.quaternions:
        raise InputError(
            f"{raw.source.name}: the reference on channel {key} is a 5D sensor, which cannot show the head's "
            f"roll. Give a 6D sensor, or three or more 5D sensors. {inspect_hint(raw)}"
        )
    return Pose(raw.positions_mm[key], raw.quaternions[key])


def _fitted_pose(raw: RawMotion, head: Head, template_mm: F64 | None) -> Pose:
    references = f"{raw.source.name}: the references on channels {listed(head.reference)}"
    if template_mm is None:
        if dead := [channel for channel in head.reference if key_of(raw, channel) is None]:
            raise dead_channel_error(raw, "a reference", dead[0])
        raise InputError(f"{references} never give a pose together. Choose others. {inspect_hint(raw)}")
    if np.linalg.svd(template_mm - template_mm.mean(axis=0), compute_uv=False)[1] < _LEAST_BREADTH_MM:
        raise InputError(f"{references} lie on one line, which cannot show the head's roll. Choose others.")
    pose = fit_pose(stacked(raw, head.reference), template_mm)
    if pose.residual_mm is not None and (pose.residual_mm > MAX_RESIDUAL_MM).mean() > MAX_MISSING_SHARE:
        raise InputError(
            f"{references} miss their places on the head by {typical(pose.residual_mm[:, None])[0]:.0f} mm. "
            "One has come off or is not on the head, or the file is from another session."
        )
    return pose


def _pose_of_frame(raw: RawMotion, head: Head, template_mm: F64) -> Pose | None:
    """One pose for a whole corrected file, if it was corrected into another frame than the session's."""
    places_mm = typical(stacked(surveyed(raw), head.reference))
    if not (length(places_mm - template_mm.astype(np.float32)) > _SAME_FRAME_MM).any():
        return None
    position_mm, quaternion, _ = fit_pose(places_mm[:, None], template_mm)
    if np.isnan(quaternion).any():
        return None
    return Pose(position_mm, quaternion.repeat(len(raw.time_s), axis=0))
