"""Examiners as a clinic has them: after the task, from afar, with one word, and with no gap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import examiners, splices
from benchmarks.splices import analysed, at_level, share_left_out, spliced
from speechmotor.features.measures import assess
from speechmotor.features.takes.patient import find_task
from speechmotor.features.takes.sounds import length_s, pieces, whole
from speechmotor.schemas.findings.takes import Findings
from speechmotor.schemas.names import kind_of
from speechmotor.simulate.voice import Voice, ddk, speech, vowel

PATIENT = Voice(f0_hz=189, jitter_percent=0.5, shimmer_percent=2, hnr_db=25, formant_scale=1.15)
EXAMINER = Voice(f0_hz=105, jitter_percent=0.5, shimmer_percent=2, hnr_db=25)


def said(voice, text="Please say it now as soon as you feel fit"):
    return at_level(speech(voice, text=text).signal)


def task_of(task, seed=0):
    made = {"vowel": vowel, "pataka": ddk, "reading": speech}[task](PATIENT, seed=seed)
    return "patient", at_level(made.signal)


def take(task, *parts):
    """What is found, and the share of each sound that is left out."""
    signal, truth = spliced(parts, np.random.default_rng(0))
    found = find_task(analysed(signal, task), kind_of(task))
    return found, [share_left_out(signal, [span], found.left_out) for span in truth]


def minsk(data, name):
    return splices.trimmed(data / f"corpora/minsk_als/{name}_a.flac")


@pytest.mark.parametrize("task", ["vowel", "pataka", "reading"])
def test_a_remark_after_the_task_is_left_out(task):
    found, shares = take(task, task_of(task), 0.8, ("examiner", said(EXAMINER)))
    assert (found.doubt, shares) == (None, pytest.approx([0, 1], abs=0.03))


def test_real_words_of_thanks_in_a_voice_of_the_same_sex_are_noticed_by_the_gap_before_them(data):
    rng, noticed = np.random.default_rng(0), {0.4: 0, 1.5: 0}
    among = splices.speakers("timit", 0)
    for patient in among:
        examiner = next(each for each in among if each is not patient and each.sex == patient.sex)
        own, word = splices.own_speech(patient, rng, 10), at_level(splices.instruction(examiner, rng)[:12000])
        for gap_s in noticed:
            found, shares = take("reading", *own, gap_s, ("examiner", word))
            noticed[gap_s] += bool(found.doubt or shares[-1] > 0.9)
            assert max(shares[:-1]) == 0
    assert noticed[0.4] < noticed[1.5] >= len(among) - 1


def test_the_patient_s_own_word_long_after_a_reading_is_doubted_and_not_given_to_another(data):
    rng, (patient, *_) = np.random.default_rng(0), splices.speakers("timit", 0)[1:]
    own, word = splices.own_speech(patient, rng, 10), at_level(splices.instruction(patient, rng)[:12000])
    assert take("reading", *own, 0.4, ("patient", word))[0] == Findings()
    found, _ = take("reading", *own, 4.0, ("patient", word))
    assert (found.left_out, found.doubt) == ((), "maybe_two_voices")


def test_one_word_within_a_reading_is_left_out():
    word = "examiner", said(EXAMINER, "go on")
    found, shares = take("reading", task_of("reading"), 0.5, word, 0.5, task_of("reading", seed=1))
    assert (found.doubt, shares) == (None, pytest.approx([0, 1, 0], abs=0.03))


@pytest.mark.parametrize("task", ["vowel", "pataka"])
@pytest.mark.parametrize("step", [1, -1])
def test_words_that_touch_a_vowel_or_a_train_are_left_out_and_the_cut_is_doubted(task, step):
    found, shares = take(task, *[("examiner", said(EXAMINER)), task_of(task)][::step])
    assert (found.doubt, shares[::step]) == ("touching_talk", pytest.approx([1, 0], abs=0.15))


def test_a_reading_that_starts_before_the_examiner_has_paused_is_doubted_and_loses_nothing():
    found, shares = take("reading", ("examiner", said(EXAMINER)), task_of("reading"))
    assert (found.doubt, shares) == ("maybe_two_voices", [0, 0])
    assert found.suspect[0].start_s == pytest.approx(0.5, abs=0.1)


def test_a_real_examiner_of_the_same_sex_is_noticed_from_afar(data):
    rng, noticed = np.random.default_rng(0), []
    among = splices.speakers("timit", 0)
    for patient in among:
        examiner = next(each for each in among if each is not patient and each.sex == patient.sex)
        far = examiners.from_afar(splices.instruction(examiner, rng), rng)
        found, _ = take("reading", ("examiner", far), 0.8, *splices.own_speech(patient, rng, 10))
        noticed.append(bool(found.doubt or found.left_out))
    assert sum(noticed) >= len(among) - 1


def test_a_demonstration_at_the_patient_s_pitch_is_told_by_its_spectrum(data):
    shown, own = at_level(minsk(data, "HC/123")[:26000]), at_level(minsk(data, "HC/107"))
    found, shares = take("vowel_a", ("examiner", shown), 1.0, ("patient", own))
    assert (found.doubt or shares[0] > 0.9) and shares[1] == 0


def test_a_patient_s_vowel_is_not_given_up_for_a_demonstration_that_is_nearer_to_a(data):
    shown, own = at_level(minsk(data, "HC/115")[:40000]), at_level(minsk(data, "ALS/048"))
    assert take("vowel_a", ("examiner", shown), 1.0, ("patient", own))[1][1] == 0


@pytest.mark.parametrize(("patient", "examiner"), [("SJ5001", "PT095"), ("PT019", "SJ2008")])
def test_a_patient_s_vowel_is_no_other_vowel_beside_a_demonstration(data, patient, examiner):
    among = {speaker.name: speaker for speaker in splices.speakers("pvqd", 1)}
    shown, own = (at_level(examiners.first_vowel(among[name])) for name in (examiner, patient))
    found, shares = take("vowel_a", ("examiner", at_level(shown[:32000])), 1.0, ("patient", own))
    assert (found.doubt or shares[0] > 0.9) and shares[1] == 0


def test_a_dysarthric_voice_that_fails_at_the_end_of_a_sentence_is_no_examiner(data):
    (speaker,) = (each for each in splices.speakers("torgo", 1) if each.name == "M04")
    found = [find_task(analysed(splices.sound(path), task), "phrase") for task, path in speaker.files]
    assert sum(bool(each.doubt) for each in found) <= 2  # five, by their spectra alone


def test_a_short_first_attempt_at_another_pitch_is_kept(data):
    own = minsk(data, "HC/016")
    first = at_level(splices.at_other_pitch(own[:22000], 1.5))
    assert take("vowel_a", ("patient", first), 1.5, ("patient", at_level(own[22000:])))[0] == Findings()


@pytest.mark.parametrize("semitones", [-2, 2])
@pytest.mark.parametrize("name", ["HC/099", "HC/085"])
def test_a_high_voice_s_harmonics_move_between_attempts_and_it_stays_one_voice(data, name, semitones):
    first, second = np.array_split(minsk(data, name), 2)
    first = at_level(splices.at_other_pitch(first, semitones))
    assert take("vowel_a", ("patient", first), 1.5, ("patient", at_level(second)))[0] == Findings()


def test_a_rough_second_attempt_is_no_talk(data):
    first, second = np.array_split(minsk(data, "ALS/072"), 2)
    assert take("vowel_a", ("patient", at_level(first)), 1.5, ("patient", at_level(second)))[1] == [0, 0]


@pytest.mark.parametrize("step", [1, -1])
def test_real_talk_that_runs_into_real_pataka_costs_no_syllables_or_is_doubted(data, step):
    rng = np.random.default_rng(0)
    for examiner in splices.speakers("timit", 0)[:5]:
        parts = ("examiner", splices.instruction(examiner, rng)), ("patient", examiners.train(3, rng))
        found, shares = take("pataka", *parts[::step])
        assert found.doubt == "touching_talk" or shares[::step] == pytest.approx([1, 0], abs=0.03)


@pytest.mark.parametrize("name", ["ALS/008", "HC/099"])
def test_an_error_of_pitch_or_formants_costs_no_attempt(data, name):
    first, second = np.split(own := minsk(data, name), [round(0.4 * len(own))])
    assert not take("vowel_a", ("patient", at_level(first)), 1.5, ("patient", at_level(second)))[0].left_out


def test_a_real_examiner_s_last_word_is_no_part_of_the_train(data):
    signal = splices.sound(data / "wave/marquette/sub003_oe.wav")[12 * 16000 :]
    last = find_task(analysed(signal, "ddk"), "ddk").left_out[-1]
    assert 13.4 < last.start_s < 14.3 and last.end_s > 14.4


@settings(max_examples=15)
@given(st.floats(0.5, 4))
def test_pieces_tile_a_phrase(longest_s):
    analysis = analysed(said(PATIENT), "reading")
    cut = pieces(analysis, span := whole(analysis), longest_s)
    assert [span.start_s, *(each.end_s for each in cut)] == [*(each.start_s for each in cut), span.end_s]
    assert all(longest_s / 4 - 0.02 < length_s(each) < longest_s + 0.04 for each in cut)


def test_a_real_buttercup_whose_t_is_flapped_is_not_counted_as_two_syllables_and_ok(data):
    words = splices.sound(data / "wave/marquette/sub003_oe.wav")[round(0.92 * 16000) : round(2.33 * 16000)]
    signal, _ = spliced([("patient", at_level(np.tile(words, 4)))], np.random.default_rng(0))
    count = next(m for m in assess(analysed(signal, "buttercup")).measures if m.measure == "syllable_count")
    assert count.value == 36 or count.reason.code == "in_twos"
