import numpy as np
import pytest

from speechmotor.schemas.recording import Interval
from speechmotor.simulate.articulators import OPENING_MM, REST_MM, articulate

SYLLABLES = [Interval(0.2 + 0.3 * index, 0.5 + 0.3 * index) for index in range(6)]


def height_mm(**options):
    return articulate(SYLLABLES, 2.4, rate_hz=400, variability=0, **options).positions_mm["jaw"][:, 1]


def test_the_jaw_opens_once_in_each_syllable_and_rests_outside_them():
    opening_mm = REST_MM["jaw"][1] - height_mm()
    assert np.count_nonzero(np.diff((opening_mm > 3).astype(int)) == 1) == len(SYLLABLES)
    assert opening_mm.max() == pytest.approx(-OPENING_MM["jaw"][1], abs=1e-4)
    assert not opening_mm[:70].any()


def test_the_scales_set_range_and_speed():
    assert np.ptp(height_mm(range_scale=0.4)) == pytest.approx(0.4 * np.ptp(height_mm()), rel=1e-4)
    peak, slow_peak = (np.abs(np.diff(height_mm(speed_scale=scale))).max() for scale in (1, 0.8))
    assert slow_peak == pytest.approx(0.8 * peak, rel=0.01)
