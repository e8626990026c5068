"""A model's features do not depend on the rests, echoes and ends of files around the speech."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmotor.features.analysis import Analysis
from speechmotor.features.measures.utterances import held_part, utterances
from speechmotor.features.spoken import spoken_features
from speechmotor.schemas.labels import Label
from speechmotor.schemas.recording import Recording
from speechmotor.schemas.signals import Motion
from speechmotor.simulate.degradation import reverberant

RATE_HZ, SOUND_HZ = 100, 16_000


def features_of(*parts_mm):
    track_mm = np.concatenate(parts_mm).astype(np.float32)[:, None] * np.float32([0.3, 1, 0.1])
    recording = Recording(Label("A", "phrase"), None, Motion({"jaw": track_mm}, RATE_HZ))
    return by_name(Analysis(recording), ("articulatory", "timing"))


def by_name(analysis, sets):
    found = spoken_features(analysis, sets, by_utterance=False)
    return {
        name: value for _, columns, rows in found for name, value in zip(columns.name, rows[0], strict=True)
    }


@settings(max_examples=5)
@given(st.integers(1, 5), st.integers(1, 3))
def test_rests_and_joins_leave_the_features_of_movement(rest_s, phrases):
    moving_mm, rest_mm = (
        5 * np.sin(2 * np.pi * 4 * np.arange(2 * RATE_HZ) / RATE_HZ),
        np.zeros(rest_s * RATE_HZ),
    )
    tight, loose = features_of(moving_mm), features_of(rest_mm, *[moving_mm, rest_mm] * phrases)
    assert (loose["utterance_count"], loose["speech_time"]) == pytest.approx((phrases, 2 * phrases), rel=0.1)
    for name in ("jaw_y_pcm_RMSenergy_sma_amean", "jaw_y_pcm_fftMag_fband3-8_sma_amean"):
        assert loose[name] == pytest.approx(tight[name], rel=0.05)


def heard(task, names, *parts):
    return by_name(Analysis.of_signal(np.concatenate(parts), SOUND_HZ, Label("A", task)), names)


def room(seconds):
    return 1e-4 * np.random.default_rng(0).standard_normal(round(seconds * SOUND_HZ))


def voice(seconds, syllables_per_s=0):
    time_s = np.arange(round(seconds * SOUND_HZ)) / SOUND_HZ
    phase = 2 * np.pi * 140 * time_s + 0.3 * np.sin(2 * np.pi * 5 * time_s)
    swell = 1 - 0.35 * np.cos(2 * np.pi * syllables_per_s * time_s)
    return 0.1 * swell * sum(np.sin(n * phase) / n for n in range(1, 20)) + room(seconds)


@settings(max_examples=6)
@given(st.floats(0.35, 2), st.sampled_from([0.1, 0.24]))
def test_a_pause_counts_up_to_a_limit_and_a_brief_silence_is_a_hesitation(pause_s, silence_s):
    word = voice(1, 4)
    found = heard(
        "phrase", ["timing"], room(0.5), word, room(silence_s), word, room(pause_s), word, room(0.5)
    )
    assert (found["utterance_count"], found["hesitation_count"]) == (2, silence_s > 0.15)
    assert found["sounding_time"] == pytest.approx(3, abs=0.08)
    assert found["speech_time"] == pytest.approx(3 + silence_s, abs=0.06)
    assert found["paused_time"] == pytest.approx(3 + silence_s + min(pause_s, 0.6) + 0.6, abs=0.06)


def test_the_timing_of_joined_files_is_the_sum_of_theirs():
    files = [[room(0.4), voice(1, 4), room(gap_s), voice(0.5, 4), room(0.4)] for gap_s in (0.24, 0.45, 1.5)]
    apart = [heard("phrase", ["timing"], *parts) for parts in files]
    joined = heard("phrase", ["timing"], *(part for parts in files for part in parts))
    assert joined == pytest.approx({name: sum(one[name] for one in apart) for name in joined}, abs=0.03)


def test_a_vowels_echo_is_not_taken_for_an_unsteady_voice():
    take = np.concatenate([room(1), voice(3), room(1)])
    take = reverberant(take, SOUND_HZ, rt60_s=0.5, direct_db=6) + room(5)
    trimmed, whole = (heard("vowel", ["compare"], one) for one in (take[SOUND_HZ : 4 * SOUND_HZ], take))
    spread = "pcm_RMSenergy_sma_stddev"
    assert whole[spread] == pytest.approx(trimmed[spread], rel=0.2)


def test_a_fading_voice_is_kept():
    fading = voice(4) * np.interp(np.arange(4 * SOUND_HZ), [2.4 * SOUND_HZ, 2.6 * SOUND_HZ], [1, 0.2])
    analysis = Analysis.of_signal(np.concatenate([room(1), fading, room(1)]), SOUND_HZ, Label("A", "vowel"))
    (vowel,) = utterances(analysis)
    assert held_part(analysis, vowel)[:2] == pytest.approx((1, 4.7), abs=0.03)
