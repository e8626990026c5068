"""The frame-by-frame descriptors that sound and movement share: level, zero crossings and spectral shape."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.spectra import bin_frequencies_hz, floored_log, power_spectra
from speechmotor.schemas.arrays import F32, F64, Mask
from speechmotor.schemas.errors import UsageError
from speechmotor.schemas.features import FeatureSettings

LOUDNESS_EXPONENT = 0.33  # Stevens's law, from intensity to loudness
FLOOR_DB = 80.0  # under a frame's strongest bin or band
_SILENT_AMPLITUDE = 1e-5  # of the loudest frame's: what is left of digital silence after resampling

_SHAPES = ("Flux", "Centroid", "Entropy", "Variance", "Skewness", "Kurtosis", "Slope")
SHAPE_NAMES = (*(f"pcm_fftMag_spectral{shape}" for shape in _SHAPES), "pcm_fftMag_psySharpness")


def frame_samples(settings: FeatureSettings, rate_hz: int) -> tuple[int, int]:
    """The length of a frame and the shift between frames."""
    if not (0.01 <= settings.window_s <= 1 and 0.005 <= settings.shift_s <= 1):
        raise UsageError(
            f"Frames of {settings.window_s * 1000:g} ms every {settings.shift_s * 1000:g} ms cannot be "
            "analysed. Give a window of 10 to 1000 ms and a shift of 5 to 1000 ms, such as 70 ms and 35 ms."
        )
    return round(settings.window_s * rate_hz), round(settings.shift_s * rate_hz)


def is_silent(rms: F32) -> Mask:
    """Which frames hold too little, beside the loudest, to have a spectrum worth describing."""
    silent: Mask = rms <= _SILENT_AMPLITUDE * np.fmax.reduce(rms, initial=0)
    return silent


def blank_shapes(shapes: F32, silent: Mask) -> None:
    """In frames x `SHAPE_NAMES`, mark as missing the silent frames, and the flux from them to the next."""
    shapes[silent] = np.nan
    shapes[1:, 0][silent[:-1]] = np.nan


@kernel
def rms_and_crossings(frames: F32) -> F32:
    """Each frame's RMS, and the share of its steps that cross zero. NaN where it holds a NaN."""
    count, length = frames.shape
    results = np.empty((count, 2), np.float32)
    for number in range(count):
        frame, later = frames[number], frames[number, 1:]
        energy, crossings = frame[0] * frame[0], np.float32(0)
        for i in range(length - 1):
            energy += later[i] * later[i]
            crossings += np.float32((frame[i] < 0) != (later[i] < 0))
        results[number, 0] = sqrt(energy / length)
        results[number, 1] = crossings / (length - 1) if energy == energy else np.nan
    return results


@dataclass(frozen=True)
class Analyser:
    """The constants that turn frames of one length and rate into spectra, bands and shapes."""

    window: F32  # scaled so that a frame's bins sum to its mean square
    size: int
    frequencies_hz: F32  # of the bins that are kept
    bank: F32  # bins x bands
    sensitivity: F32  # each band's weight in loudness
    sharpness: F32  # each band's weight in sharpness

    @classmethod
    def of(
        cls, window: F32, size: int, rate_hz: int, bank: F32, centres_hz: F64, sensitivity: F64
    ) -> "Analyser":
        """The spectrum ends with the last bin that `bank` has a row for."""
        bark = 13 * np.arctan(0.00076 * centres_hz) + 3.5 * np.arctan((centres_hz / 7500) ** 2)
        sharpness = 0.11 * bark * np.maximum(1, 0.066 * np.exp(0.171 * bark))  # Zwicker's, in acum
        return cls(
            window * np.float32(sqrt(2 / (size * float(window @ window)))),
            size,
            bin_frequencies_hz(size, rate_hz)[: len(bank)].astype(np.float32),
            bank,
            sensitivity.astype(np.float32),
            sharpness.astype(np.float32),
        )

    def power(self, frames: F32) -> F32:
        return np.ascontiguousarray(power_spectra(frames, self.window, self.size)[:, : len(self.bank)])

    def loudness(self, bands: F32) -> F32:
        """The specific loudness of each band, from its power."""
        loudness: F32 = np.power(bands * self.sensitivity, np.float32(LOUDNESS_EXPONENT))
        return loudness

    def band_weights(self, low_hz: float, high_hz: float) -> F32:
        """The share of each bin that lies in a band: `power @ weights` is the band's mean square."""
        step_hz = self.frequencies_hz[1]
        low, high = (np.clip((hz - self.frequencies_hz) / step_hz + 0.5, 0, 1) for hz in (low_hz, high_hz))
        weights: F32 = high - low
        return weights

    def shape(self, power: F32, loudness: F32, previous: F32) -> F32:
        """Frames x `SHAPE_NAMES`, all independent of gain, and NaN for a frame without power.

        `previous` carries the last frame from one block to the next. Start it as a spectrum of NaN.
        """
        results = np.empty((len(power), len(SHAPE_NAMES)), np.float32)
        logs = floored_log(power, FLOOR_DB)
        _shape(power, logs, loudness, self.frequencies_hz, self.sharpness, previous, results)
        return results


@kernel
def _shape(
    power: F32, logs: F32, loudness: F32, frequencies_hz: F32, sharpness: F32, previous: F32, results: F32
) -> None:
    bins = len(frequencies_hz)
    middle_hz = frequencies_hz[bins - 1] / np.float32(2)
    spread = frequencies_hz[1] ** 2 * bins * (bins * bins - 1.0) / 12  # the sum of (f - middle)^2
    for frame in range(len(power)):
        spectrum, log_spectrum, out = power[frame], logs[frame], results[frame]
        total = first = np.float32(0)
        for k in range(bins):
            total += spectrum[k]
            first += spectrum[k] * frequencies_hz[k]
        scale, centroid_hz, log_total = np.float32(1) / total, first / total, np.log(total)
        flux = entropy = second = third = fourth = tilt = np.float32(0)
        for k in range(bins):
            share, offset_hz = spectrum[k] * scale, frequencies_hz[k] - centroid_hz
            magnitude = np.sqrt(share)
            flux += (magnitude - previous[k]) * (magnitude - previous[k])
            previous[k] = magnitude
            entropy -= share * (log_spectrum[k] - log_total)
            tilt += (log_spectrum[k] - log_total) * (frequencies_hz[k] - middle_hz)
            second += share * offset_hz * offset_hz
            third += share * offset_hz * offset_hz * offset_hz
            fourth += share * offset_hz * offset_hz * offset_hz * offset_hz
        overall = weighted = np.float32(0)
        for band in range(len(sharpness)):
            overall += loudness[frame, band]
            weighted += loudness[frame, band] * sharpness[band]
        out[0] = np.sqrt(flux)
        out[1] = centroid_hz
        out[2] = entropy / np.log(bins)
        out[3] = second
        out[4] = third / (second * np.sqrt(second))
        out[5] = fourth / (second * second)
        out[6] = 10 / np.log(10) * tilt / spread
        out[7] = weighted / overall
