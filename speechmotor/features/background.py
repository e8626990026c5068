"""Finding the room's own sound in a recording, if it holds any."""

from collections.abc import Iterator

import numpy as np

from speechmotor.dsp.frames import moving_average
from speechmotor.features.levels import Levels, formant_spectrum_db, smoothed, smoothed_db, to_frames
from speechmotor.features.masks import lasting, widened
from speechmotor.schemas.arrays import F32, Mask

FAR_DB = -20.0  # a steady sound this far from the speech level is no part of a vowel
_EDITED_DB = -55.0  # and this far, it may be silence that an editor put in
_NEAREST_S = 0.2
_WINDOW_S = 0.1
_STEADY_DB = 3.0  # the SD of the level within that window


class Background:
    """The quietest steady stretches without voice."""

    def __init__(self, signal: F32, sound: Levels, speech_db: float) -> None:
        self._signal, self._bands = signal, sound.bands
        self._level_db = level_db = sound.level_db - np.float32(speech_db)
        self._slow_db = slow_db = smoothed_db(sound.power, _WINDOW_S) - np.float32(speech_db)
        variance = smoothed(level_db**2, _WINDOW_S) - smoothed(level_db, _WINDOW_S) ** 2
        steady = (variance < _STEADY_DB**2) & ~widened(sound.voiced & (level_db > FAR_DB), _WINDOW_S / 2)
        # Near the speech level a fricative is steady too, but is shorter.
        self._steady = steady & ((slow_db < FAR_DB) | lasting(steady & (slow_db < -3), 0.12))
        self._unedited = ~widened(level_db < _EDITED_DB, _WINDOW_S / 2)

    def power(self, frames: slice = slice(None), *, shortest_s: float = 0.03) -> F32 | None:
        """The mean power in each band, where that many seconds of background are among the frames."""
        level_db, slow_db = self._level_db[frames], self._slow_db[frames]
        # Inserted silence says nothing about the room, so look for the room beside it first.
        for live in (self._unedited[frames], np.ones(len(level_db), np.bool_)):
            steady = self._steady[frames] & live
            if steady.sum() < to_frames(shortest_s):
                continue
            floor_db = np.percentile(slow_db[steady], 20)
            if floor_db > np.percentile(level_db[live], 3) + 8:  # a long fricative or a breath
                continue
            room = np.zeros_like(self._steady)
            room[frames] = steady & (slow_db < floor_db + 4)
            if floor_db < FAR_DB or not self._is_hoarse_voice(room):
                power: F32 = self._bands[room].mean(axis=0, dtype=np.float64).astype(np.float32)
                return power
        return None

    def by_part(self, overall: F32 | None) -> Iterator[tuple[slice, F32]]:
        """The frames before, during and after the speech, each with the background to judge it against.

        Pauses are judged by the room as it was in the pauses, so that whatever was recorded or added
        around the speech does not move them.
        """
        loud = np.flatnonzero(lasting(self._level_db > -6, 0.05))
        if overall is None or not len(loud):
            return
        during = slice(loud[0], loud[-1])
        in_pauses = self.power(during, shortest_s=0.15)
        inner = overall if in_pauses is None else in_pauses
        yield during, inner
        # Likewise its two ends are judged by the nearest background, not the quietest.
        steady = np.flatnonzero(self._steady)
        before = steady[steady < during.start][-to_frames(_NEAREST_S) :].min(initial=during.start)
        after = steady[steady >= during.stop][: to_frames(_NEAREST_S)].max(initial=during.stop)
        for frames, nearest in (
            (slice(during.start), slice(before, during.start)),
            (slice(during.stop, None), slice(during.stop, after + 1)),
        ):
            outer = self.power(nearest)
            yield frames, inner if outer is None else np.maximum(inner, outer)

    def _is_hoarse_voice(self, frames: Mask) -> bool:
        """Whether their spectrum has peaks where that of the vowels has. A room's is smoother."""
        spectra_db = (formant_spectrum_db(self._signal, each) for each in (frames, self._level_db > -2))
        these, vowels = (moving_average(db, 3) - moving_average(db, 17) for db in spectra_db)
        return bool(these.std() > 2 and these @ vowels > 0.4 * (vowels @ vowels))
