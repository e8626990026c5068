"""The numbers that show how a recording was made. `signs` says what they mean."""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from speechmotor.dsp.frames import moving_average
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.features.analysis import Analysis
from speechmotor.features.channel import envelope, floor, room, spectrum, suppression
from speechmotor.features.channel.clipping import hidden_clipped_share
from speechmotor.features.channel.processing import frame_beat, holes, knee_db, short_spectra, subframe_beat
from speechmotor.features.definitions import LOW_BIT_RATE, WIDEBAND_HZ
from speechmotor.features.detection.activity import activity
from speechmotor.features.detection.levels import STEP_S, levels, to_frames, widened
from speechmotor.features.detection.tiers import kind
from speechmotor.features.harmonic import harmonics
from speechmotor.features.pitch import FRAME_STEP_S, pitch
from speechmotor.features.timebase import mean, median
from speechmotor.schemas.arrays import Mask

LOW_BAND_DB = -12.0  # of the whole voice. Under this, the band may have been removed

_EXCERPT_S = 15.0  # of a longer recording, for the spectra: a room and a phone stay what they are
_LOUD_DB = 10.0  # under the speech level: vowels
_QUIET_DB = 20.0  # and under this, the background
_CODED_DB = 60.0  # a codec leaves its beat in the background too, but not in digital silence
_SOUNDING_DB = 25.0  # the weak ends of syllables too
_NOISE_RANGE_DB = 5.0  # over the background's mean level
_LEAK_S = 0.02  # a spectrum this near to speech holds its edge
_LEVEL_PITCH = 0.008  # of F0 in 20 ms, which moves a harmonic at 5 kHz by about one bin
_GLIDE_FRAMES = 6  # of pitch: 60 ms
_WANDER_FRAMES = 25
# The harmonics of so still a pitch are a fixed ripple themselves. People's wander twice as far, or more.
_STILL_PITCH = 0.0015
_CHANTED_PITCH = 0.025  # on one note, all syllables fade with one phase. Speech wanders by 0.04 or more
_STEADY_DB = 1.0  # a level that varies less keeps all its peaks at one height
_HIGHEST_HZ = 7250.0  # resamplers differ above this
_BAND_SHARE = 0.9  # of the bandwidth, to stay clear of its edge


@dataclass(frozen=True)
class Findings:
    """What one recording shows of its making. NaN where it shows nothing, as falls do in a silent file."""

    is_vowel: bool = False
    is_connected: bool = False  # speech, and no train of syllables
    is_well_coded: bool = False  # the file is compressed, at a voice memo's bit rate or more
    lacks_blocks: bool = False  # it is AAC, and the store does not know the next number
    short_block_share: float = nan  # of AAC's frames, where they are densest
    bandwidth_hz: float = nan
    snr_db: float = nan
    voiced_noise_share: float = nan  # of the frames that are no louder than the background
    least_snr_db: float = nan  # of a vowel with no room sound around it
    hnr_db: float = nan  # where there is that
    hum_left_db: float = nan  # what is left of it after subtraction, over the speech
    clipped_share: float = 0.0  # of the samples, piled up at any ceiling
    echo_db: float = nan  # the energy of the room's echoes, over the direct sound's
    gap_echo_db: float = nan  # by the gaps of speech alone, without the spectrum's ripple
    f0_hz: float = nan
    glide_percent: float = nan  # of the pitch, in 60 ms
    lift_db: float = nan  # of the background in pauses, over that between syllables. NaN without a pause
    dip_db: float = nan  # of the noise during the vowels, under that in the gaps
    ceiling_db: float = nan  # between the highest samples of the loudest syllables
    peak: float = nan  # the highest sample, where full scale is 1
    flicker: float = nan  # of the noise in the pauses, in standard errors
    faded_share: float = nan  # of the falls into digital silence
    gate_db: float = nan  # of the hiss under the vowels, over that in the pauses
    peak_spread_db: float = nan  # of the syllables' levels
    speech_hole_percent: float = nan  # of the spectrogram's bins; 2 in natural noise
    pause_hole_percent: float = nan
    low_hole_percent: float = nan
    slow_hole_percent: float = nan  # 0.2 in natural noise
    mottle_db: float = nan  # how differently neighbouring cells of the spectrogram change
    pause_mottle_db: float = nan  # the same, in the pauses; 1.6 in steady noise
    weak_mottle_db: float = nan  # and in the weak parts of a vowel
    early_swell: float = nan  # of the noise before onsets, in standard errors
    covered_share: float = nan  # of the vowels' spectrum, by the noise of the pauses
    rumble_db: float = nan  # the sound under the pitch during vowels, over the speech
    rumble_rise_db: float = nan  # and over that in the gaps
    knee_db: float = nan  # how much more the spectrum flutters at one level than at others
    frame_beat: float = nan  # of the spectrum at a speech codec's 50 Hz; 1 by chance
    subframe_beat: float = nan  # of the level at 200 Hz
    low_band_db: float = nan  # the voice's power under 230 Hz, over all
    edge_db: float = nan  # the spectrum's fall from 3 kHz to over 4.5 kHz
    treble_db: float = nan  # the loudest sound over 4.5 kHz, against the vowels
    treble_ripple_db: float = nan  # of a vowel's spectrum there, where the low band is weak
    h1_h2_db: float = nan  # where that is low
    voiced_share: float = nan  # of the loud speech


def findings(analysis: Analysis) -> Findings:
    """Examine a recording for traces of its room, phone and line.

    Parameters
    ----------
    analysis
        The recording.

    Examples
    --------
    >>> flaws(findings(Analysis.of_signal(signal, 16_000)))  # doctest: +SKIP
    {'reverberation': -14.2}
    """
    audio, sound, found = analysis.recording.audio, analysis.shared(levels), analysis.shared(activity)
    loud = found.speech & (sound.level_db > found.speech_db - _LOUD_DB)
    if not audio or not loud.any():
        return Findings()
    bandwidth_hz = min(audio.info.bandwidth_hz or audio.rate_hz, audio.rate_hz / 2)
    top_hz = min(_BAND_SHARE * bandwidth_hz, _HIGHEST_HZ)

    frames = _fullest(loud)
    step, every = round(STEP_S * ANALYSIS_RATE_HZ), to_frames(FRAME_STEP_S)
    signal = analysis.signal[frames.start * step : frames.stop * step]
    under_db, voiced = found.speech_db - sound.level_db[frames], sound.voiced[frames]
    f0_hz = analysis.shared(pitch).f0_hz[frames.start // every : frames.stop // every]
    loud_f0_hz = np.where(loud[frames][::every], f0_hz, np.float32(np.nan))
    usual_hz = median(loud_f0_hz)
    # A leap of an octave leaves the harmonics where they were, so it is no wander.
    folded_hz = loud_f0_hz / 2 ** np.round(np.log2(loud_f0_hz / usual_hz))
    slow_hz = moving_average(folded_hz.astype(np.float32), _WANDER_FRAMES)
    quiet = (under_db > _QUIET_DB) & ~voiced
    # The harmonics of a clear voice switch bins on and off too, as they glide through them in speech.
    log_f0 = np.log(np.pad(np.nan_to_num(f0_hz, nan=1.0), 1, mode="edge"))
    level = (np.abs(log_f0[2:] - log_f0[:-2]) < _LEVEL_PITCH).repeat(every)[: len(quiet)]
    is_vowel, is_ddk = kind(analysis) == "vowel", kind(analysis) == "ddk"
    is_connected, is_wide = not (is_vowel or is_ddk), bandwidth_hz >= WIDEBAND_HZ
    spectra, short = spectrum.long_spectra(signal), short_spectra(signal, top_hz)
    low_band_db = spectrum.low_band_db(spectra)
    snr_db = nan if found.snr_db is None else found.snr_db
    hides_noise = is_vowel and found.snr_db is None and (loud_f0_hz > 0).any()
    is_thin = low_band_db < LOW_BAND_DB
    model = analysis.shared(harmonics) if hides_noise or is_thin else None
    spread_db = envelope.peak_spread_db(sound, found.speech_db)
    gate_db = envelope.gate_db(sound, found.speech_db) if is_connected and is_wide else nan
    wander = sqrt(mean((slow_hz / mean(slow_hz) - 1) ** 2))
    ripple_db = nan if wander < _STILL_PITCH else room.ripple_echo_db(spectra, top_hz)
    gap_db = nan if is_vowel or wander < _CHANTED_PITCH else room.gap_echo_db(signal)
    return Findings(
        is_vowel=is_vowel,
        is_connected=is_connected,
        is_well_coded=audio.info.lossy and (audio.info.bit_rate or 0) >= LOW_BIT_RATE,
        lacks_blocks=audio.info.lacks_blocks,
        short_block_share=audio.info.short_block_share or 0.0,
        bandwidth_hz=bandwidth_hz,
        snr_db=snr_db,
        voiced_noise_share=mean(voiced[under_db > snr_db - _NOISE_RANGE_DB]),
        least_snr_db=floor.least_snr_db(signal, f0_hz, loud_f0_hz > 0) if hides_noise else nan,
        hnr_db=mean(model.hnr_db[loud[::every]]) if model else nan,
        hum_left_db=analysis.hum.left_db if analysis.hum else nan,
        clipped_share=hidden_clipped_share(analysis.signal, is_steady=spread_db < _STEADY_DB),
        echo_db=float(np.fmax(gap_db, ripple_db)),
        gap_echo_db=gap_db,
        f0_hz=usual_hz,
        glide_percent=100 * median(np.abs(loud_f0_hz[_GLIDE_FRAMES:] / loud_f0_hz[:-_GLIDE_FRAMES] - 1)),
        lift_db=envelope.lift_db(sound, found.speech_db),
        dip_db=envelope.dip_db(sound, found.speech_db),
        ceiling_db=envelope.ceiling_db(signal, loud[frames] & voiced) if is_connected else nan,
        peak=float(np.abs(signal).max()),
        flicker=envelope.flicker(sound, found.speech_db) if is_wide else nan,
        faded_share=envelope.faded_share(under_db),
        gate_db=floor.vowel_gate_db(spectra) if is_vowel and is_wide and not hides_noise else gate_db,
        peak_spread_db=spread_db,
        # The beat of a very regular train of syllables has harmonics of its own, up to a codec's.
        frame_beat=nan if is_ddk else frame_beat(signal, f0_hz, top_hz, under_db < _CODED_DB),
        subframe_beat=subframe_beat(signal, f0_hz, under_db < _QUIET_DB) if is_wide and not is_ddk else nan,
        slow_hole_percent=spectrum.slow_hole_percent(spectra, top_hz),
        # In a train of syllables, every vowel follows the noise of its own consonant.
        early_swell=suppression.early_swell(signal, top_hz) if is_connected else nan,
        covered_share=suppression.covered_share(short, under_db, voiced),
        # Such a train's bursts all cross the same levels, which looks like a knee.
        knee_db=nan if is_ddk else knee_db(short, f0_hz, under_db < _SOUNDING_DB, is_vowel=is_vowel),
        low_band_db=low_band_db,
        edge_db=spectrum.edge_db(spectra),
        treble_db=nan if is_vowel else spectrum.treble_db(spectra),
        treble_ripple_db=spectrum.treble_ripple_db(spectra) if is_vowel and is_thin else nan,
        h1_h2_db=median(model.h1_h2_db[loud[::every]]) if model else nan,
        voiced_share=float(sound.voiced[loud].mean()),
        **suppression.mottle(short, under_db, voiced, usual_hz, is_vowel=is_vowel)._asdict(),
        # Every burst of a train of syllables blows on a close microphone.
        **(suppression.rumble(signal, under_db, usual_hz, found.speech_db)._asdict() if is_connected else {}),
        **holes(short, top_hz, (level | is_vowel) & ~quiet, ~widened(~quiet, _LEAK_S))._asdict(),
    )


def _fullest(loud: Mask) -> slice:
    """The excerpt with the most speech. It starts and stops on a pitch frame."""
    length, every = to_frames(_EXCERPT_S), to_frames(FRAME_STEP_S)
    totals = np.cumsum(loud)
    start = int((totals[length:] - totals[:-length]).argmax()) // every * every if len(loud) > length else 0
    return slice(start, start + length)
