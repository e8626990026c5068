"""A speaking rate is not `ok` where a part of its text was not read."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import splices
from speechmotor.features.analysis import Analysis
from speechmotor.features.detection.segments import trials
from speechmotor.features.detection.skips import skipped_words
from speechmotor.features.measures import assess
from speechmotor.schemas.labels import Label
from speechmotor.simulate.voice import Voice, speech

SENTENCES = (
    "The morning train was late again, so we sat by the river.",
    "A man with a basket sold us two pears.",
    "He told us about the winter flood.",
    "When the bell rang at last, we had to run for the platform.",
)
CAPE_V = (
    "The blue spot is on the key again. How hard did he hit him? We were away a year ago. "
    "We eat eggs every Easter. My mama makes lemon muffins. Peter will keep at the peak."
)


def rate_of(signal, text):
    analysis = Analysis.of_signal(signal, 16000, Label("", "reading", text=text))
    return next(each for each in assess(analysis).measures if each.measure == "speaking_rate")


@pytest.mark.parametrize("syllables_per_s", [2, 5])
def test_a_whole_reading_is_ok_and_one_without_a_sentence_is_not(syllables_per_s):
    whole, part = (
        speech(Voice(), text=" ".join(read), syllables_per_s=syllables_per_s).signal
        for read in (SENTENCES, SENTENCES[:1] + SENTENCES[2:])
    )
    assert rate_of(whole, " ".join(SENTENCES)).verdict == "ok"
    rate = rate_of(part, " ".join(SENTENCES))
    assert (rate.verdict, rate.reason.code) == ("doubtful", "text_unread")
    assert rate.reason.values["count"] == pytest.approx(9, abs=3)
    assert rate_of(part, "32").verdict == "ok"


@pytest.mark.parametrize("skipped", [None, 0, 3, 6])
@pytest.mark.parametrize(("corpus", "name", "count"), [("timit", "dr1-mcpm0", 1), ("torgo", "M05", 2)])
def test_real_sentences_are_missed_wherever_they_stood(data, corpus, name, count, skipped):
    """One of eight in fluent speech, and two in severe dysarthria."""
    folder = data / "corpora" / corpus
    rows = csv.DictReader((folder / "manifest.csv").read_text().splitlines())
    own = [row for row in rows if row["subject"] == name][:8]
    sounds = [splices.at_level(splices.trimmed(folder / row["file"])) for row in own]
    if skipped is not None:
        del sounds[skipped : skipped + count]
    parts = [part for sound in sounds for part in (("", sound), 0.5)]
    signal, _ = splices.spliced(parts, np.random.default_rng(0))
    rate = rate_of(signal, " ".join(row["text"] for row in own))
    assert (rate.reason.code in ("text_unread", "text_mismatch")) == (skipped is not None)


@pytest.mark.parametrize(("name", "lacks_a_sentence"), [("PT014", True), ("SJ1002", False), ("PT002", False)])
def test_a_real_file_that_lacks_its_first_sentence_is_doubted(data, name, lacks_a_sentence):
    rate = rate_of(splices.sound(data / f"corpora/pvqd/audio/{name}_sentences.flac"), CAPE_V)
    assert (rate.reason.code == "text_unread") == lacks_a_sentence


@settings(max_examples=40)
@given(st.text() | st.lists(st.sampled_from(["gh", "12", "ж", "sea", "x", "é", "-"])).map(" ".join))
def test_no_text_has_more_words_skipped_than_it_holds(said, text):
    assert 0 <= skipped_words(said, said.shared(trials)[0], text) <= len(text)


@pytest.mark.parametrize("text", ["40", "Утром поезд снова опоздал " * 9])
def test_a_count_or_another_alphabet_shows_nothing(said, text):
    assert skipped_words(said, said.shared(trials)[0], text) == 0


@pytest.fixture(scope="module")
def said():
    return splices.analysed(speech(Voice(), text=SENTENCES[1]).signal, "reading")
