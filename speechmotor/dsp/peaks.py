"""The peaks of a contour that stand out, and the valleys between them."""

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.schemas.arrays import F32, Ints


def swings(contour: F32, depth: float) -> tuple[Ints, Ints]:
    """Every peak with a fall of `depth` on both sides before anything higher, and the valleys around them.

    Peak i lies between valleys i and i + 1, so there is one more valley than peaks.
    """
    turns = np.zeros(len(contour) + 1, np.int64)
    count = _turns(np.require(contour, np.float32, ("C", "W")), float(depth), turns)
    return turns[1:count:2].copy(), turns[:count:2].copy()


@kernel
def _turns(contour: F32, depth: float, turns: Ints) -> int:
    count, extreme, direction = 0, 0, -1.0
    for place in range(len(contour)):
        change = direction * (contour[place] - contour[extreme])
        if change > 0:
            extreme = place
        elif change <= -depth:
            turns[count] = extreme
            count, extreme, direction = count + 1, place, -direction
    if direction > 0:  # a last rise that never falls is no peak
        return count
    turns[count] = extreme
    return count + 1
