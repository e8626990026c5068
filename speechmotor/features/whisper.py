"""The forward pass of Whisper's encoder, over only as many frames as the sound has."""

from collections.abc import Iterator

import numpy as np

from speechmotor.dsp.compiled import kernel
from speechmotor.dsp.frames import frame_blocks, hann_window
from speechmotor.dsp.resample import ANALYSIS_RATE_HZ
from speechmotor.dsp.spectra import mel_bank, power_spectra
from speechmotor.features.whisper_weights import Affine, Block, Weights
from speechmotor.schemas.arrays import F32

FRAME_SAMPLES = 400
_SHIFT_SAMPLES = 160
POSITION_SAMPLES = 2 * _SHIFT_SAMPLES


def log_mel(signal: F32, bands: int) -> F32:
    """Whisper's input, frames x bands: log power over a range of 80 dB, scaled to about -1 to 1."""
    bank = mel_bank(bands, FRAME_SAMPLES, ANALYSIS_RATE_HZ, 0, ANALYSIS_RATE_HZ / 2, slaney=True)
    hann = hann_window(FRAME_SAMPLES)
    blocks = frame_blocks(signal, FRAME_SAMPLES, _SHIFT_SAMPLES, centred=True, padding="reflect")
    power = np.vstack([power_spectra(frames, hann, FRAME_SAMPLES) @ bank for _, frames in blocks])
    bels = np.log10(np.maximum(power[: len(signal) // _SHIFT_SAMPLES], 1e-10))
    scaled: F32 = (np.maximum(bels, bels.max() - 8) + 4) / 4
    return scaled


def hidden_states(mel: F32, weights: Weights) -> Iterator[F32]:
    """Positions x width after the embedding and after each block. The last is layer-normalised."""
    first, second = weights.convolutions
    states = _activated(_taps(_activated(_taps(mel, 1), first), 2), second)
    states += weights.positions[: len(states)]
    for block in weights.blocks:
        yield states
        states = _transformed(states, block, weights.heads)
    yield _normalised(states, *weights.final_norm)


def _taps(frames: F32, stride: int) -> F32:
    """Each frame between its two neighbours, which turns a convolution into one matrix product."""
    padded = np.zeros((len(frames) + 2, frames.shape[1]), np.float32)
    padded[1:-1] = frames
    return np.hstack([padded[tap : tap + len(frames) : stride] for tap in range(3)])


def _transformed(states: F32, block: Block, heads: int) -> F32:
    mixed = _attention(_linear(_normalised(states, *block.attention_norm), block.query_key_value), heads)
    attended = _linear(mixed, block.attention_out)
    attended += states
    attended += _linear(_activated(_normalised(attended, *block.feed_norm), block.feed_in), block.feed_out)
    return attended


def _attention(stacked: F32, heads: int) -> F32:
    count = len(stacked)
    queries, keys, values = stacked.reshape(count, 3, heads, -1).transpose(1, 2, 0, 3)
    mixed = np.empty((count, heads, queries.shape[-1]), np.float32)
    for head in range(heads):  # one at a time, so that the scores stay in the cache
        scores = keys[head] @ queries[head].T  # keys first: reducing over rows vectorises best
        scores -= scores.max(axis=0)
        np.maximum(scores, -60, out=scores)  # beyond this lie subnormal products, which are slow
        np.exp(scores, out=scores)
        np.divide(scores.T @ values[head], scores.sum(axis=0)[:, None], out=mixed[:, head])
    return mixed.reshape(count, -1)


def _linear(inputs: F32, layer: Affine) -> F32:
    outputs: F32 = inputs @ layer.weight
    outputs += layer.bias
    return outputs


def _activated(inputs: F32, layer: Affine) -> F32:
    outputs: F32 = inputs @ layer.weight
    _add_and_gelu(outputs, layer.bias)
    return outputs


# 1 - erf(z) is this polynomial in z to the power -16, within 3e-7. Unlike erf itself, it vectorises.
_ERFC = np.array(
    [0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1], np.float32
)


@kernel
def _add_and_gelu(values: F32, bias: F32) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            x = values[row, column] + bias[column]
            z = min(abs(x) * np.float32(0.5**0.5), np.float32(5))
            root = _ERFC[0]
            for k in range(1, 7):
                root = root * z + _ERFC[k]
            for _ in range(4):
                root *= root
            values[row, column] = max(x, np.float32(0)) - np.float32(0.5) * abs(x) / root


@kernel
def _normalised(states: F32, scale: F32, offset: F32) -> F32:
    count, width = states.shape
    result = np.empty((count, width), np.float32)
    for row in range(count):
        total = squares = np.float32(0)
        for column in range(width):
            total += states[row, column]
        mean = total / np.float32(width)
        for column in range(width):
            squares += (states[row, column] - mean) * (states[row, column] - mean)
        gain = np.float32(1 / np.sqrt(squares / width + 1e-5))
        for column in range(width):
            result[row, column] = (states[row, column] - mean) * gain * scale[column] + offset[column]
    return result
