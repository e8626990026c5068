import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks import splices
from benchmarks.splices import analysed, at_level, spliced
from speechmotor.features.takes.patient import find_task
from speechmotor.features.takes.sounds import phrases
from speechmotor.features.takes.timbre import ONE_PERSON_SIMILARITY, speaker_embedding
from speechmotor.features.takes.voice_encoder import (
    WIDTH,
    VoiceEncoder,
    _Layer,
    mel_power,
    read_voice_encoder,
)
from speechmotor.schemas.errors import InputError
from speechmotor.simulate.voice import Voice, speech


@pytest.fixture(scope="module")
def untrained():
    rng = np.random.default_rng(0)

    def drawn(*shape):
        return (0.1 * rng.standard_normal(shape)).astype(np.float32)

    layers = (
        _Layer(drawn(n, 4 * WIDTH), drawn(WIDTH, 4 * WIDTH), drawn(4 * WIDTH)) for n in (40, WIDTH, WIDTH)
    )
    return VoiceEncoder(tuple(layers), drawn(WIDTH, WIDTH), drawn(WIDTH))


@pytest.fixture(scope="module")
def trained():
    path = os.environ.get("SPEECHMOTOR_VOICE_WEIGHTS")
    if not path:
        pytest.skip("SPEECHMOTOR_VOICE_WEIGHTS is not set")
    return read_voice_encoder(Path(path))


def by_the_textbook(encoder, frames):
    for of_input, of_state, bias in encoder.layers:
        state, cell, states = np.zeros(WIDTH), np.zeros(WIDTH), []
        for frame in frames:
            let_in, keep, new, let_out = np.split(frame @ of_input + state @ of_state + bias, 4)
            cell = expit(keep) * cell + expit(let_in) * np.tanh(new)
            state = expit(let_out) * np.tanh(cell)
            states.append(state)
        frames = states
    output = np.maximum(state @ encoder.projection + encoder.bias, 0)
    return output / np.linalg.norm(output)


def test_sounds_of_any_length_and_gain_are_embedded_together_as_alone(untrained):
    signal = speech().signal
    sounds = [signal[:3000], signal[2000:12000], signal[4000:4400]]
    wanted = [by_the_textbook(untrained, mel_power(sound)) for sound in sounds]
    np.testing.assert_allclose(untrained.embed([0.01 * sound for sound in sounds]), wanted, atol=1e-4)


def test_too_little_speech_has_no_embedding(untrained):
    assert speaker_embedding([analysed(speech(text="so far").signal, "phrase")], untrained) is None


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "pretrained.pt"
    with pytest.raises(InputError, match="No such file"):
        read_voice_encoder(path)
    path.write_bytes(b"other weights")
    with pytest.raises(InputError, match="SHA-256"):
        read_voice_encoder(path)


@pytest.mark.parametrize(
    ("opener", "distance", "noticed"),
    [(Voice(f0_hz=189), 0.21, False), (Voice(f0_hz=105), 0.21, True), (Voice(f0_hz=189), 0.35, True)],
)
def test_what_the_encoder_is_unsure_of_needs_another_spectrum_or_pitch(opener, distance, noticed):
    said = speech(opener, seed=1).signal
    first = splices.cut(said, phrases(analysed(said, "reading"))[0])
    parts = [("", at_level(first)), 1.0, ("", at_level(speech(Voice(f0_hz=189)).signal))]
    signal, _ = spliced(parts, np.random.default_rng(0))
    analysis = analysed(signal, "reading")
    cosine = 1 - distance

    def embed(sounds):
        return np.array([(cosine, np.sqrt(1 - cosine**2)), *[(1, 0)] * (len(sounds) - 1)])

    found = find_task(analysis, "reading", encoder=SimpleNamespace(embed=embed))
    assert bool(found.doubt or found.left_out) == noticed


def sentences(data, speaker):
    return [splices.trimmed(path) for path in sorted((data / "corpora/timit/audio").glob(f"{speaker}_*"))]


def test_the_encoder_tells_two_women_apart(data, trained):
    hers, others = sentences(data, "dr3-falk0"), sentences(data, "dr5-ftlg0")
    parts = [each for signal in (others[0], *hers[:4]) for each in (("", at_level(signal)), 0.6)]
    signal, truth = spliced(parts, np.random.default_rng(0))
    (left,) = find_task(analysed(signal, "reading"), "reading", encoder=trained).left_out
    assert left.start_s < truth[0].start_s + 0.05
    assert truth[0].end_s < left.end_s < truth[1].start_s + 0.05


def test_a_dysarthric_speaker_keeps_the_middle_of_his_sentence(data, trained):
    signal = splices.sound(data / "corpora/torgo/audio/M04_Session2_0077.flac")
    assert not find_task(analysed(signal, "phrase"), "phrase", encoder=trained).left_out


def test_one_person_sounds_more_like_herself_than_like_another(data, trained):
    hers, others = sentences(data, "dr3-falk0"), sentences(data, "dr5-ftlg0")
    first, again, other = (
        speaker_embedding([analysed(signal, "phrase") for signal in signals], trained)
        for signals in (hers[::2], hers[1::2], others)
    )
    assert first @ other < ONE_PERSON_SIMILARITY < first @ again
