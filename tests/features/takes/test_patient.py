from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import splices
from benchmarks.splices import analysed, at_level, share_left_out, spliced, without
from speechmotor.features.measures import assess
from speechmotor.features.takes.patient import find_task
from speechmotor.features.takes.sounds import in_order
from speechmotor.schemas.findings.takes import Findings, LeftOut
from speechmotor.schemas.labels import KINDS
from speechmotor.schemas.names import kind_of, meaning_of
from speechmotor.schemas.recording import Interval
from speechmotor.simulate.voice import Room, Voice, ddk, speech, vowel

PATIENT = Voice(f0_hz=189, jitter_percent=0.5, shimmer_percent=2, hnr_db=25, formant_scale=1.15)
EXAMINER = Voice(f0_hz=105, jitter_percent=0.5, shimmer_percent=2, hnr_db=25)
INSTRUCTION = "Please say it now as soon as you feel fit"


def held(voice=PATIENT, seconds=3.0, quality="a"):
    return at_level(vowel(voice, duration_s=seconds, quality=quality).signal)


def said(voice=PATIENT, **options):
    return at_level(speech(voice, **options).signal)


def take(task, *parts):
    signal, truth = spliced(parts, np.random.default_rng(0))
    return find_task(analysed(signal, task), kind_of(task)), signal, truth


def values(signal, task):
    return {(each.trial, each.measure): each.value for each in assess(analysed(signal, task)).measures}


def assert_only_the_patient_is_left(found, signal, truth, *labels):
    assert [span.label for span in found.left_out] == list(labels)
    for span in truth:
        assert share_left_out(signal, [span], found.left_out) == pytest.approx(
            float(span.text != "patient"), abs=0.03
        )


@pytest.mark.parametrize("shape", splices.TONES)
@pytest.mark.parametrize("hz", [440, 1000])
def test_a_beep_is_left_out(shape, hz):
    beep = at_level(splices.tone(shape, np.random.default_rng(1), hz=hz, seconds=1), 6)
    found, signal, _ = take("vowel", ("beep", beep), 0.4, ("patient", held(seconds=1.5)))
    assert {span.label for span in found.left_out} == {"tone"}
    assert found.doubt is None
    measured = values(without(signal, found.left_out), "vowel")
    assert measured[1, "f0_median"] == pytest.approx(189, rel=0.01)
    assert (2, "f0_median") not in measured


@settings(max_examples=60)
@given(st.floats(70, 390), st.sampled_from("aeiou"), st.sampled_from([None, 25, 45]))
def test_a_perfectly_steady_voice_is_no_beep(f0_hz, quality, snr_db):
    room = Room(lead_s=0.3, trail_s=0.3, snr_db=snr_db)
    signal = vowel(Voice(f0_hz=f0_hz), room, duration_s=1, quality=quality).signal
    found = find_task(analysed(signal, "vowel"), "vowel")
    assert (found.left_out, found.doubt) == ((), None)


def test_a_whine_in_the_pauses_is_no_beep():
    signal, _ = spliced([("patient", said())], np.random.default_rng(0))
    signal += 0.003 * np.sin(2 * np.pi * 1000 * np.arange(len(signal)) / 16000)
    assert find_task(analysed(signal, "reading"), "reading") == Findings()


def test_a_tone_alone_is_doubted_and_not_left_out():
    found, _, _ = take(
        "vowel", ("beep", at_level(splices.tone("sine", np.random.default_rng(0), hz=200, seconds=2)))
    )
    assert found == Findings(doubt="only_tones")


@pytest.mark.parametrize("task", ["vowel", "pataka", "reading"])
def test_a_cough_is_left_out(task):
    own = {"vowel": held, "pataka": lambda: at_level(ddk(PATIENT).signal), "reading": said}[task]()
    cough = at_level(splices.cough(np.random.default_rng(3)), 6)
    found, signal, truth = take(task, ("cough", cough), 0.8, ("patient", own))
    assert_only_the_patient_is_left(found, signal, truth, "noise")


@pytest.mark.parametrize("voice", [EXAMINER, PATIENT])
@pytest.mark.parametrize("task", ["vowel", "pataka"])
def test_a_sentence_is_no_vowel_and_no_train_whoever_says_it(task, voice):
    own = held() if task == "vowel" else at_level(ddk(PATIENT).signal)
    found, signal, truth = take(task, ("talk", said(voice, text=INSTRUCTION)), 0.8, ("patient", own))
    assert_only_the_patient_is_left(found, signal, truth, "speech")
    assert found.doubt is None


def test_a_brief_vowel_in_another_voice_is_a_demonstration():
    found, signal, truth = take("vowel_a", ("shown", held(EXAMINER, 1.5)), 1.0, ("patient", held()))
    assert_only_the_patient_is_left(found, signal, truth, "demonstration")
    assert found.doubt is None


def test_a_brief_train_in_another_voice_is_a_demonstration():
    shown, own = at_level(ddk(EXAMINER, count=9).signal), at_level(ddk(PATIENT, count=18).signal)
    found, signal, truth = take("pataka", ("shown", shown), 1.0, ("patient", own))
    assert_only_the_patient_is_left(found, signal, truth, "demonstration")


def test_it_cannot_be_told_who_is_the_patient_where_the_first_vowel_is_the_longer():
    found, _, _ = take("vowel_a", ("first", held()), 1.0, ("second", held(EXAMINER, 1.5)))
    assert found.doubt == "two_voices"


def test_one_person_s_attempts_are_all_kept():
    again = Voice(f0_hz=205, jitter_percent=1, hnr_db=18, formant_scale=1.15)
    found, _, _ = take("vowel_a", ("patient", held()), 1.0, ("patient", held(again, 2)))
    assert found == Findings()


@pytest.mark.parametrize("gap_s", [0.0, 0.15, 1.0])
@pytest.mark.parametrize(("task", "kept"), [("vowel_a", "a"), ("vowel_i", "i"), ("u", "u"), ("vowel", "a")])
def test_of_three_vowels_the_named_one_is_kept(task, kept, gap_s):
    sounds = [("patient" if each == kept else each, held(EXAMINER, 1.6, each)) for each in "iau"]
    found, signal, truth = take(task, sounds[0], gap_s, sounds[1], gap_s, sounds[2])
    assert found.vowel == kept
    assert_only_the_patient_is_left(
        found, signal, truth, *(f"vowel_{each}" for each in "iau" if each != kept)
    )


@pytest.mark.parametrize(("task", "quality"), [("vowel_a", "i"), ("vowel_i", "a")])
def test_a_and_i_are_not_taken_for_each_other(task, quality):
    assert take(task, ("patient", held(quality=quality)))[0].doubt == "other_vowel"


@pytest.mark.parametrize("gap_s", [0.0, 0.15, 0.8])
@pytest.mark.parametrize("patient", ["008", "020", "022", "048", "058", "072", "076"])
def test_a_real_dysarthric_a_and_i_are_parted_or_doubted(data, patient, gap_s):
    a, i = (at_level(splices.trimmed(data / f"corpora/minsk_als/ALS/{patient}_{each}.flac")) for each in "ai")
    found, signal, truth = take("vowel_a", ("patient", a), gap_s, ("other", i))
    kept, other = (share_left_out(signal, [span], found.left_out) for span in truth)
    assert found.doubt or (kept < 0.1 and other > 0.9)


def test_a_vowel_that_slides_into_another_is_doubted():
    share = np.linspace(0, 1, len(a := held(EXAMINER, 4)), dtype=np.float32)
    slid = a * (1 - share) ** 2 + held(EXAMINER, 4, "i") * share**2
    assert take("vowel_a", ("patient", at_level(slid)))[0].doubt == "mixed_vowels"


@pytest.mark.parametrize(
    ("task", "quality"),
    [("vowel_a", "a"), ("vowelI", "i"), ("AAH", "a"), ("sustained-ee2", "i"), ("vowel", ""), ("a_i_u", "")],
)
def test_a_task_s_name_says_which_vowel(task, quality):
    assert meaning_of(task).vowel == (quality or None)


def test_an_instruction_before_a_reading_is_left_out():
    found, signal, truth = take(
        "reading", ("talk", said(EXAMINER, text=INSTRUCTION)), 1.0, ("patient", said())
    )
    assert_only_the_patient_is_left(found, signal, truth, "second_voice")
    assert found.doubt is None


def test_an_examiner_s_turn_leaves_no_pause():
    turn = "talk", said(EXAMINER, text=INSTRUCTION)
    found, signal, truth = take("reading", ("patient", said()), 1.0, turn, 1.0, ("patient", said(seed=1)))
    assert_only_the_patient_is_left(found, signal, truth, "second_voice")
    (left,) = found.left_out
    assert (left.start_s - truth[0].end_s) + (truth[2].start_s - left.end_s) < 0.3


def test_two_voices_that_say_as_much_are_doubted():
    found, _, _ = take("reading", ("first", said(EXAMINER)), 1.0, ("second", said()))
    assert found.doubt == "two_voices"


@settings(max_examples=12)
@given(st.floats(1.5, 5), st.sampled_from([0, 6, 25]), st.floats(-60, -20), st.integers(0, 99))
def test_slow_quiet_and_hoarse_people_keep_their_speech(rate, hnr_db, level_dbfs, seed):
    voice = Voice(f0_hz=100 + seed, hnr_db=hnr_db, jitter_percent=2, shimmer_percent=8)
    room = Room(lead_s=0.5, trail_s=0.5, snr_db=30, level_dbfs=level_dbfs)
    takes = {
        "reading": speech(voice, room, syllables_per_s=rate, seed=seed),
        "ddk": ddk(voice, room, syllables_per_s=rate, irregularity_percent=20, weak_closure=0.5, seed=seed),
        "vowel": vowel(voice, room, duration_s=3, breaks_s=[(1.0, 1.2), (2.0, 2.3)], seed=seed),
    }
    for task, sound in takes.items():
        found = find_task(analysed(sound.signal, task), task)
        assert (found.left_out, found.doubt) == ((), None), task


@pytest.mark.parametrize("kind", [*KINDS, None])
@pytest.mark.parametrize("samples", [0, 1, 200, 16000])
@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_noise_hold_nothing(kind, samples, level):
    signal = level * np.random.default_rng(0).standard_normal(samples)
    assert find_task(analysed(signal, "x"), kind) == Findings()


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9), st.sampled_from(["tone", "noise"]))))
def test_spans_in_order_cover_the_same_time_once(drawn):
    spans = [LeftOut(start, start + length, label) for start, length, label in drawn]
    covered = [time for span in in_order(spans) for time in range(span.start_s, span.end_s)]
    assert covered == sorted({time for span in spans for time in range(span.start_s, span.end_s)})


def test_a_real_sentence_before_real_pataka_changes_no_measure(data):
    sentence = at_level(splices.trimmed(data / "corpora/timit/audio/dr1-mcpm0_sa1.flac"))
    own = at_level(splices.sound(data / "ddk/ddk_example.wav")[17 * 16000 : 22 * 16000])
    found, signal, _ = take("pataka", ("talk", sentence), 1.0, ("patient", own))
    assert values(without(signal, found.left_out), "pataka")[1, "ddk_rate"] == pytest.approx(6.76, abs=0.05)


def test_the_i_of_a_real_vowel_file_is_left_out(data):
    found = find_task(
        analysed(splices.sound(data / "corpora/pvqd/audio/SJ1002_vowel.flac"), "vowel"), "vowel"
    )
    assert found.vowel == "a"
    assert [span.label for span in found.left_out] == ["vowel_i"]


def test_a_word_just_before_a_train_is_left_out():
    word, own = said(EXAMINER, text="see me"), at_level(ddk(PATIENT).signal)
    found, signal, truth = take("pataka", ("talk", word), 0.3, ("patient", own))
    assert_only_the_patient_is_left(found, signal, truth, "speech")


def test_a_real_train_is_kept_and_the_talk_after_it_left_out(data):
    signal = splices.sound(data / "wave/marquette/sub003_oe.wav")[: 12 * 16000]
    found = find_task(analysed(signal, "ddk"), "ddk")
    assert share_left_out(signal, [Interval(0.9, 7.1)], found.left_out) < 0.01
    assert share_left_out(signal, [Interval(9.3, 11.6)], found.left_out) > 0.95


def test_a_full_vowel_before_a_longer_one_at_another_pitch_is_doubted():
    found, _, _ = take("vowel_a", ("first", held(EXAMINER, 5)), 1.0, ("second", held(PATIENT, 6)))
    assert found.doubt == "two_voices"


def test_an_interviewer_s_short_questions_are_noticed_together(data):
    rng, among, noticed = np.random.default_rng(0), splices.speakers("speechocean", 0)[:10], []
    for patient in among:
        examiner = next(each for each in among if each is not patient and each.sex == patient.sex)
        own, parts = splices.own_speech(patient, rng, 16), []
        for answer in (own[:3], own[4:7], own[8:]):
            parts += [("talk", splices.instruction(examiner, rng)[:32000]), 0.8, *answer, 0.8]
        found, _, _ = take("interview", *parts)
        noticed.append(bool(found.doubt or found.left_out))
    assert np.mean(noticed) > 0.5


@pytest.mark.parametrize("start_s", [1.9, 2.05, 2.15, 2.28])
def test_a_creaky_word_between_two_pauses_is_no_cough(data, start_s):
    reading = splices.sound(data / "reading/ID00_hc_0_0_0_06.flac")
    word = reading[round(start_s * 16000) : 3 * 16000]
    found, _, _ = take("reading", ("patient", word), 0.6, ("patient", reading[78000:200000]))
    assert found == Findings()


@pytest.mark.parametrize("pulsed", [True, False])
def test_a_burst_in_pulses_is_creak_and_an_even_one_a_cough(pulsed):
    rng, time_s = np.random.default_rng(0), np.arange(4000) / 16000
    pulses_s = np.cumsum([0, *rng.uniform(0.012, 0.03, 20)])
    since_s = time_s - pulses_s[pulses_s.searchsorted(time_s, "right") - 1] * pulsed
    burst = rng.standard_normal(4000) * np.exp(-since_s / (0.004 if pulsed else 0.08))
    found, _, _ = take("reading", ("burst", at_level(burst, 6)), 0.8, ("patient", said()))
    assert [span.label for span in found.left_out] == ([] if pulsed else ["noise"])


def test_a_voice_that_drifts_loses_no_speech():
    phrases = [said(replace(PATIENT, f0_hz=170 * 1.09**n), text=INSTRUCTION, seed=n) for n in range(8)]
    found, _, _ = take("reading", *(part for phrase in phrases for part in (("patient", phrase), 0.6)))
    assert found.left_out == () and found.doubt != "two_voices"


@pytest.mark.parametrize(
    "name", ["pvqd/audio/PT014_sentences", "pvqd/audio/PT032_sentences", "speechocean/audio/036360033"]
)
def test_a_real_voice_whose_pitch_creaks_drifts_or_falls_loses_no_speech(data, name):
    found = find_task(analysed(splices.sound(data / f"corpora/{name}.flac"), "reading"), "reading")
    assert found.left_out == () and found.doubt != "two_voices"


def test_a_vowel_sung_up_a_scale_is_a_glide_and_no_second_person(data):
    found = find_task(analysed(splices.sound(data / "corpora/pvqd/audio/BL11_vowel.flac"), "vowel"), "vowel")
    assert [span.label for span in found.left_out] == ["vowel_i", "other_vowel"]
    assert found.left_out[0].start_s > 5.3 and found.doubt is None


def test_a_vowel_that_fails_into_breath_keeps_its_end(data):
    found = find_task(analysed(splices.sound(data / "corpora/pvqd/audio/BL06_vowel.flac"), "vowel"), "vowel")
    assert [span.label for span in found.left_out] == ["vowel_i"]


def test_a_broken_vowel_after_a_demonstration_is_kept_and_doubted(data):
    own = at_level(splices.sound(data / "corpora/pvqd/audio/BL06_vowel.flac")[8000:54400])
    found, signal, truth = take("vowel_a", ("shown", held(EXAMINER, 2)), 1.0, ("patient", own))
    assert found.doubt == "maybe_two_voices" and share_left_out(signal, truth[1:], found.left_out) == 0


def test_a_sentence_without_voiceless_sounds_is_no_vowel(data):
    def problems(name):
        sound = splices.sound(data / f"corpora/{name}.flac")
        return [note.code for note in assess(analysed(sound, "phrase")).quality.problems]

    assert "vowel_for_speech" not in problems("speechocean/audio/022080100")
    assert "vowel_for_speech" in problems("minsk_als/ALS/020_a")


def test_one_person_s_real_pa_ta_ka_and_pataka_are_one_voice(data):
    assert find_task(analysed(splices.sound(data / "ddk/ddk_example.wav"), "ddk"), "ddk") == Findings()
