"""The anatomical axes in the head's frame: x to the speaker's left, y up, z forward."""

from typing import NamedTuple

import numpy as np

from speechmotor.schemas.arrays import F32, F64

BITE_PLATE = "bite plate"
STATED = "sensor map"
ESTIMATED = "estimated from the sensors"
GUESSED = "partly guessed, as too few sensors show them"

_LEAST_BASE_MM = 5.0  # between two points that give a direction
_LEAST_HEIGHT_MM = 30.0  # of a reference that shows which way is up
_LIVELIER = 2.0  # how much more than the other a lip must move to be taken for the lower


class Axes(NamedTuple):
    method: str
    origin_mm: F64
    directions: F64  # left, up and forward, as rows

    def apply(self, positions_mm: F32) -> F32:
        return (positions_mm - self.origin_mm.astype(np.float32)) @ self.directions.T.astype(np.float32)


def from_bite_plate(front_mm: F64, back_mm: F64, references_mm: F64) -> Axes | None:
    """Origin at the front sensor, z from back to front, y toward the nasion or the 6D reference.

    None where the three do not span a plane.
    """
    forward = _unit(front_mm - back_mm, _LEAST_BASE_MM)
    up = None if forward is None else _toward_brow(front_mm, forward, references_mm, 2 * _LEAST_BASE_MM)
    if forward is None or up is None:
        return None
    return Axes(BITE_PLATE, front_mm, _frame(up, forward))


def estimate(places_mm: dict[str, F64], moves_mm: dict[str, F64], references_mm: F64, *, wave: bool) -> Axes:
    """Forward runs from the tongue to the lips, and up toward the brow or from the lower lip to the upper.

    `places_mm` are the sensors' usual places, and `moves_mm` samples of their offsets from them.
    """
    # Where nothing shows an axis, it is taken to be as labs usually export it.
    usual_up, usual_forward = np.eye(3)[[1 if wave else 2, 0]]
    mouth_mm, forward = _mouth_and_forward(places_mm, references_mm)
    up = _toward_brow(mouth_mm, forward, references_mm, _LEAST_HEIGHT_MM)
    if up is None:
        up = _along_face(places_mm, moves_mm, forward)
    method = GUESSED if up is None or forward is None else ESTIMATED
    if up is None:
        up = _square_to(forward, usual_up)
    if forward is None:
        forward = _square_to(up, _retraction(moves_mm, up) if wave and moves_mm else usual_forward)
    return Axes(method, mouth_mm, _frame(up, forward))


def _mouth_and_forward(places_mm: dict[str, F64], references_mm: F64) -> tuple[F64, F64 | None]:
    if not places_mm:
        return np.zeros(3), None
    lips = [name for name in ("upper_lip", "lower_lip") if name in places_mm]
    front = lips or [name for name in ("tongue_tip", "jaw") if name in places_mm][:1] or list(places_mm)
    mouth_mm = np.mean([places_mm[name] for name in front], axis=0)
    behind_mm = [
        places_mm[name] for name in ("tongue_back", "tongue_tip") if name in places_mm.keys() - front
    ]
    if len(references_mm) >= 3:  # the mastoids
        farthest = np.linalg.norm(references_mm - mouth_mm, axis=1).argsort()[-2:]
        behind_mm.append(references_mm[farthest].mean(axis=0))
    return mouth_mm, _unit(mouth_mm - behind_mm[0], _LEAST_BASE_MM) if behind_mm else None


def _toward_brow(mouth_mm: F64, forward: F64 | None, references_mm: F64, least_mm: float) -> F64 | None:
    """The references on the front half of the head are on its midline; failing those, so is their centre."""
    if not len(references_mm):
        return None
    depths_mm = references_mm @ (np.zeros(3) if forward is None else forward)
    front_mm = references_mm[depths_mm >= (depths_mm.min() + depths_mm.max()) / 2]
    up = _unit(_rejected(front_mm.mean(axis=0) - mouth_mm, forward), max(least_mm, 20.0))
    return _unit(_rejected(references_mm.mean(axis=0) - mouth_mm, forward), least_mm) if up is None else up


def _along_face(places_mm: dict[str, F64], moves_mm: dict[str, F64], forward: F64 | None) -> F64 | None:
    """Up, from the lips and jaw. Which lip is which is not taken on trust, so that a swap is found."""
    face = [name for name in ("upper_lip", "lower_lip", "jaw") if name in places_mm]
    if len(face) < 2:
        return None
    upper, lower = face[:2]
    up = _unit(_rejected(places_mm[upper] - places_mm[lower], forward), _LEAST_BASE_MM)
    if up is None or lower == "jaw":
        return up
    if "jaw" in face:
        swapped = (places_mm["jaw"] - (places_mm[upper] + places_mm[lower]) / 2) @ up > 0
    else:
        upper_mm, lower_mm = (np.abs(moves_mm[name] @ up).mean() for name in (upper, lower))
        swapped = upper_mm > max(_LIVELIER * lower_mm, 1.0)
    return -up if swapped else up


def _retraction(moves_mm: dict[str, F64], up: F64) -> F64:
    """Forward, from movement alone: most of it is in the midline, and the mouth moves back as it opens."""
    moves = np.concatenate(list(moves_mm.values()))
    level = moves - np.outer(moves @ up, up)
    direction: F64 = np.linalg.eigh(level.T @ level)[1][:, -1]
    return direction if (level @ direction) @ (moves @ up) >= 0 else -direction


def _frame(up: F64, forward: F64) -> F64:
    return np.array([np.cross(up, forward), up, forward])


def _rejected(vector: F64, direction: F64 | None) -> F64:
    """The part of a vector that is square to a unit direction."""
    return vector if direction is None else vector - (vector @ direction) * direction


def _unit(vector: F64, least: float) -> F64 | None:
    size = np.linalg.norm(vector)
    return vector / size if size >= least else None


def _square_to(direction: F64 | None, preferred: F64) -> F64:
    """The unit vector square to `direction` that is nearest to `preferred`, or any if they are parallel."""
    units = (_unit(_rejected(vector, direction), 0.1) for vector in (preferred, *np.eye(3)))
    return next(unit for unit in units if unit is not None)
