"""Simulated people: their healthy speech, and what a disease does to it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from speechmotor.simulate.synthesis import Voice


class Impairment(NamedTuple):
    """How far each part of speech is affected on one day: 0 is healthy, 1 is severe."""

    voice: float
    articulation: float
    prosody: float
    timing: float
    movement: float


@dataclass(frozen=True)
class Patient:
    sex: Literal["F", "M"]
    age: int
    f0_hz: float
    formant_scale: float
    open_quotient: float
    tempo: float  # habitual speed, around 1
    reach: float  # habitual size of movement, around 1
    tremor_hz: float
    tremor_share: float  # 0 in those whose voice has no tremor
    first_severity: float
    progression_per_year: float
    profile: tuple[float, ...]  # how much each part of speech runs ahead of overall severity

    def severity(self, day: int) -> float:
        return min(1.0, self.first_severity + self.progression_per_year * day / 365.25)

    def impairment(self, day: int, rng: np.random.Generator) -> Impairment:
        """Severity shows unevenly in one person's speech, and everyone has good and bad days."""
        form = rng.normal(0, 0.025) + rng.normal(0, 0.025, len(self.profile))
        return Impairment(*np.clip(self.severity(day) + np.array(self.profile) + form, 0, 1).tolist())

    def voice(self, impairment: Impairment, rng: np.random.Generator) -> Voice:
        hoarse = impairment.voice
        return Voice(
            f0_hz=self.f0_hz * rng.lognormal(0, 0.025),
            jitter_percent=0.3 * 5**hoarse * rng.lognormal(0, 0.1),
            shimmer_percent=2.2 * 3.5**hoarse * rng.lognormal(0, 0.1),
            hnr_db=27 - 15 * hoarse + rng.normal(0, 0.8),
            noise="breath",
            tremor_hz=self.tremor_hz,
            frequency_tremor_percent=2.5 * self.tremor_share * hoarse,
            amplitude_tremor_percent=18 * self.tremor_share * hoarse,
            open_quotient=self.open_quotient + 0.15 * hoarse,
            formant_scale=self.formant_scale,
        )


def draw_patients(count: int, progression_per_year: float, rng: np.random.Generator) -> list[Patient]:
    """People from nearly healthy to severe. A third of them stay as they are; the rest progress."""
    # One person from each slice of the range, so that a small cohort still spans it.
    severities = 0.02 + 0.78 * (rng.permutation(count) + rng.random(count)) / count
    women = rng.permutation(count) % 2 == 0
    stable = rng.permutation(count) % 3 == 2
    return [
        Patient(
            sex="F" if woman else "M",
            age=round(float(np.clip(rng.normal(61 + 8 * severity, 9), 35, 90))),
            f0_hz=(195 if woman else 118) * rng.lognormal(0, 0.12),
            formant_scale=(1.16 if woman else 1.0) * rng.uniform(0.95, 1.05),
            open_quotient=rng.uniform(0.5, 0.68) + 0.05 * woman,
            tempo=rng.uniform(0.87, 1.13),
            reach=rng.uniform(0.8, 1.2),
            tremor_hz=rng.uniform(4, 7),
            tremor_share=max(0.0, rng.uniform(-0.5, 1.3)),
            first_severity=severity,
            progression_per_year=0.0 if stays else progression_per_year * rng.uniform(0.5, 1.5),
            profile=tuple((rng.normal(0, 0.05) + rng.normal(0, 0.1, len(Impairment._fields))).tolist()),
        )
        for severity, woman, stays in zip(severities.tolist(), women.tolist(), stable.tolist(), strict=True)
    ]
