"""Which findings show which flaw.

The limits were chosen on half of the speakers of `benchmarks/accuracy/channel.py`. Where a slow, quiet or
hoarse speaker could give the same sign, the flaw says that the two cannot be told apart.
"""

from math import isnan, nan

from speechmotor.features.channel.effects import Flaw
from speechmotor.features.channel.findings import LOW_BAND_DB, Findings
from speechmotor.features.definitions import (
    AUDIBLE_SNR_DB,
    CLEAR_SNR_DB,
    CLIPPED_SHARE,
    FLATTENED_SHARE,
    QUIET_SNR_DB,
    VOICED_SHARE,
    WIDEBAND_HZ,
)

# Noise this far under all that is not harmonic moves the HNR by 1 dB, so a hoarse voice's HNR can stand.
_NEGLIGIBLE_NOISE_DB = 7.0
_SPEECH_CLIPPED_SHARE = 0.0075  # less touches only the loudest syllables, and moves no measure of speech
_VOICED_NOISE_SHARE = 0.05  # a speaker's own weakest sounds make up to 0.03
_GATE_DB = 6.0  # a steady noise is the same in both places, within about 2
# Of echoes, over the direct sound; booths give under -26. At the first limit, HNR, jitter or shimmer is wrong
# in a quarter of the recordings, and at the second the other measures follow. An echo holds the pitch of a
# moment ago, so it harms speech much sooner than a held vowel, and hoarse speech as much as clear.
_SPEECH_ECHO_DB = (-23.0, -18.5)
_VOWEL_ECHO_DB = (-19.5, -16.0)
_FILTER_RIPPLE_DB = -16.0  # a suppressor's fixed estimate of the noise ripples the spectrum as such echoes do
_RUMBLE_RISE_DB = 18.0  # a voice's own sound under its pitch adds up to 15
_STRONG_RUMBLE_DB = -36.0  # where it adds more, the room had none, and that sound is weaker than this
_FADED_SHARE = 0.5  # an editor may fade a few of the cuts
_FLICKER = 2.5  # real pauses give up to 2.3, and steady noise far under 0
_COVERED_SHARE = 0.4  # from here on, CPPS is wrong in most recordings, and HNR or F2 slope in a third
_LIFT_DB = 5.0  # a room's background differs by up to 3
_DIP_DB = 1.5  # chance gives up to 0.6
_LEAST_DIP_DB = -8.0  # with less, the noise never shows during speech, and a lift is as likely a breath
_CEILING_DB = 0.3  # a speaker's own syllables leave more, and usually 4
_FULL_SCALE = 0.99
_EVEN_PEAKS_DB = 6.0
_FAIRLY_EVEN_PEAKS_DB = 4.0  # four phrases in five are, under automatic gain
_VERY_EVEN_PEAKS_DB = 3.0  # one phrase in ten is this even, and half of those under automatic gain
_PAUSE_HOLE_PERCENT = 2.2  # natural noise has 2
_HOLE_PERCENT = 2.5  # moving harmonics add to them
_CODEC_HOLE_PERCENT = 4.5  # with fewer, AAC at 64 kb/s moves CPPS no more often than at 96
_SLOW_HOLE_PERCENT = 1.2  # the moving harmonics of a very clear voice give up to 1
_PAUSE_MOTTLE_DB = 3.6  # breaths and distant talk give up to 3.3
_WEAK_MOTTLE_DB = 2.9  # a very unsteady voice gives up to 2.6
_VOWEL_MOTTLE_DB = 3.4  # and 3 throughout
_SPEECH_MOTTLE_DB = 6.0  # moving formants give up to 5.5 in a booth
_DDK_MOTTLE_DB = 6.5  # and 5.9 in a quick pa-ta-ka
_EARLY_SWELL = 5.0  # soft or leaky consonants give this in one phrase in 500, and one long reading in 50
_VOWEL_KNEE_DB = 2.4  # nine vowels in ten have up to 1.3
_KNEE_DB = 6.5  # moving formants cross the middle levels, which gives up to 6 in a booth
# Of AAC's frames, coded as clicks. Onsets take up to 0.1, and the consonants of speech up to 0.4.
_SHORT_BLOCK_SHARE = 0.15
_SPEECH_SHORT_BLOCK_SHARE = 0.4
_PULSED_VOICE_HZ = 200.0  # no higher voice was taken for clicks
_FRAME_BEAT = 7.0  # chance gives this once in a thousand recordings
_SUBFRAME_BEAT = 8.0  # this once in three thousand
_LINE_FRAME_BEAT = 3.5  # and this once in thirty, which will do where the band is a telephone's
# No person is this steady. A synthetic voice repeats itself, like an echo, and can pile up or beat at 50 Hz.
_MACHINE_GLIDE_PERCENT = 0.02
_LOST_H1_DB = -12.0  # under H2. A pressed voice stays above this
_LOST_BAND_DB = -15.0  # and an /i/ with H2 on its first formant above this
_FULL_BAND_DB = -3.0  # a line hardly ever leaves half of the power under 230 Hz
_EDGE_DB = 38.0  # the dullest vowels fall by 36
# A line with soft edges, or with hiss over it, has no edge to find. Its band shows in what the voice lacks.
_NO_TREBLE_DB = -32.0  # 97 sentences in 100 have more
_HISS_RIPPLE_DB = 1.0  # a vowel's formants give 2.5
_LOW_H1_HZ = 225.0  # a higher voice has no sound under 230 Hz anyway
_LINE_EDGE_HZ = 300.0  # and one above this loses none to a telephone
_APHONIC_SHARE = 0.2  # of the loud speech. What little pitch is found there is mostly noise

_Tests = dict[Flaw, tuple[bool, float]]  # whether each shows, and by what number


def flaws(found: Findings) -> dict[Flaw, float]:
    """The flaws that the findings show, each with the number that shows it best.

    Parameters
    ----------
    found
        Of one recording. A finding that is NaN shows no flaw.

    Examples
    --------
    >>> flaws(Findings(voiced_share=0.05))
    {'aphonia': 0.05}
    """
    is_machine = found.glide_percent < _MACHINE_GLIDE_PERCENT
    clipped_share = 0.0 if is_machine else found.clipped_share
    harmless_share = _SPEECH_CLIPPED_SHARE if found.is_connected else CLIPPED_SHARE
    slight_db, strong_db = _VOWEL_ECHO_DB if found.is_vowel else _SPEECH_ECHO_DB
    holes = _unexplained_holes(found)
    suppression = _of_suppression(found, holes)
    is_mimicked = found.echo_db < _FILTER_RIPPLE_DB and any(shows for shows, _ in suppression.values())
    echo_db = nan if is_machine else found.gap_echo_db if is_mimicked else found.echo_db
    has_echo = slight_db < echo_db <= strong_db
    # Under this range, every measure is in doubt already.
    is_noisy = AUDIBLE_SNR_DB - 0.5 <= found.snr_db < CLEAR_SNR_DB - 0.5
    may_be_noisy = found.least_snr_db < min(QUIET_SNR_DB, found.hnr_db + _NEGLIGIBLE_NOISE_DB)
    is_covered = found.covered_share > _COVERED_SHARE and found.snr_db >= CLEAR_SNR_DB - 0.5
    rise_db = found.rumble_rise_db if found.rumble_db > _STRONG_RUMBLE_DB else 0.0
    gates = _over(
        (found.gate_db, _GATE_DB),
        (rise_db, _RUMBLE_RISE_DB),
        (found.faded_share, _FADED_SHARE),
        (found.flicker, _FLICKER),
    )
    is_even = found.is_connected and found.peak_spread_db < _VERY_EVEN_PEAKS_DB
    # Automatic gain lifts the speaker's own echoes and murmurs, which are voiced as other people's talk is.
    has_voices = is_noisy and found.voiced_noise_share > _VOICED_NOISE_SHARE
    onset_share = _SHORT_BLOCK_SHARE if found.is_vowel else _SPEECH_SHORT_BLOCK_SHARE
    has_codec_noise = found.short_block_share > onset_share
    has_codec_holes = not (holes or has_codec_noise) and found.speech_hole_percent > _CODEC_HOLE_PERCENT
    is_narrow = found.bandwidth_hz < WIDEBAND_HZ or found.edge_db > _EDGE_DB
    may_be_line = is_narrow and found.low_band_db < _FULL_BAND_DB
    lacks_low_band = _lacks_low_band(found, is_narrow=is_narrow)
    is_framed = not is_machine and (
        found.frame_beat > (_LINE_FRAME_BEAT if is_narrow else _FRAME_BEAT)
        or found.subframe_beat > _SUBFRAME_BEAT
    )
    tests: _Tests = {
        "background": (is_noisy, found.snr_db),
        "babble": (has_voices and not is_even, found.voiced_noise_share),
        "babble_or_gain": (has_voices and is_even, found.voiced_noise_share),
        "unknown_noise": (may_be_noisy, found.least_snr_db),
        "covering_noise": (is_covered, found.covered_share),
        "noise_gate": (bool(gates), max(gates, default=0.0)),
        "hum": (found.hum_left_db > -QUIET_SNR_DB, found.hum_left_db),
        "hidden_clipping": (clipped_share > harmless_share, clipped_share),
        "flattening": (clipped_share > FLATTENED_SHARE, clipped_share),
        "reverberation": (echo_db > strong_db, echo_db),
        "slight_echo": (has_echo and found.is_vowel, echo_db),
        "faint_echo": (has_echo and found.is_connected, echo_db),
        **_of_gain(found),
        **suppression,
        "codec_holes": (has_codec_holes, found.speech_hole_percent),
        "codec_noise": (has_codec_noise, found.short_block_share),
        "unknown_blocks": (found.lacks_blocks and found.f0_hz < _PULSED_VOICE_HZ, found.f0_hz),
        "speech_codec": (is_framed, found.frame_beat),
        "no_low_band": (lacks_low_band, found.low_band_db),
        "telephone_band": (may_be_line and not lacks_low_band, found.edge_db),
        "weak_voicing": (_APHONIC_SHARE <= found.voiced_share < VOICED_SHARE, found.voiced_share),
        "aphonia": (found.voiced_share < _APHONIC_SHARE, found.voiced_share),
    }
    return {flaw: value for flaw, (shows, value) in tests.items() if shows}


def _of_gain(found: Findings) -> _Tests:
    lift_db = 0.0 if found.dip_db < _LEAST_DIP_DB else found.lift_db
    # Where no background was heard, the gaps may hold nothing but consonants.
    dip_db = found.dip_db if found.is_connected and not isnan(found.snr_db) else 0.0
    lifts_db = _over((lift_db, _LIFT_DB), (dip_db, _DIP_DB))
    if lifts_db and found.peak_spread_db < _EVEN_PEAKS_DB:
        return {"automatic_gain": (True, max(lifts_db))}
    is_even = found.is_connected and found.peak_spread_db < _FAIRLY_EVEN_PEAKS_DB
    # Full scale is a ceiling for any loud speaker, and touching it does not make the syllables evenly loud.
    is_clipped = found.clipped_share or (found.peak > _FULL_SCALE and not is_even)
    if found.ceiling_db < _CEILING_DB and not is_clipped:
        return {"limiter": (True, found.ceiling_db)}
    return {"unknown_gain": (is_even and isnan(found.lift_db), found.peak_spread_db)}


def _of_suppression(found: Findings, holes: list[float]) -> _Tests:
    spoken_limit_db = _SPEECH_MOTTLE_DB if found.is_connected else _DDK_MOTTLE_DB
    is_mottled = found.mottle_db > (_VOWEL_MOTTLE_DB if found.is_vowel else spoken_limit_db)
    traces = _over(
        (found.pause_mottle_db, _PAUSE_MOTTLE_DB),
        (found.weak_mottle_db, _WEAK_MOTTLE_DB),
        (found.early_swell, _EARLY_SWELL),
        (found.knee_db, _VOWEL_KNEE_DB if found.is_vowel else _KNEE_DB),
        (found.slow_hole_percent, _SLOW_HOLE_PERCENT),
    )
    return {
        "spectral_holes": (bool(holes), max(holes, default=0.0)),
        "noise_reduction": (bool(traces) and not (holes or is_mottled), traces[0] if traces else 0.0),
        "spectral_gate": (is_mottled, found.mottle_db),
    }


def _over(*limited: tuple[float, float]) -> list[float]:
    """The findings that lie over their limits."""
    return [value for value, limit in limited if value > limit]


def _lacks_low_band(found: Findings, *, is_narrow: bool) -> bool:
    """Many voices are weak under 230 Hz, so it takes a second sign of a line or a filter."""
    is_hiss = found.treble_ripple_db < _HISS_RIPPLE_DB and found.h1_h2_db < 0
    has_lost_h1 = found.h1_h2_db < _LOST_H1_DB and found.low_band_db < _LOST_BAND_DB
    return found.low_band_db < LOW_BAND_DB and (
        (found.f0_hz < _LINE_EDGE_HZ and found.treble_db < _NO_TREBLE_DB)
        or (found.f0_hz < _LOW_H1_HZ and (is_narrow or is_hiss or has_lost_h1))
    )


def _unexplained_holes(found: Findings) -> list[float]:
    """Without those that a voice memo's codec leaves in the upper band, where they do little harm."""
    limits = [(found.low_hole_percent, _PAUSE_HOLE_PERCENT)]
    if not found.is_well_coded:
        limits += [
            (found.speech_hole_percent, _HOLE_PERCENT),
            (found.pause_hole_percent, _PAUSE_HOLE_PERCENT),
        ]
    return _over(*limits)
