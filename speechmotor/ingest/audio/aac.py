"""Which frames an AAC encoder coded as clicks, read from the first bits of each (ISO/IEC 14496-3).

Such a frame holds eight short blocks, which cannot resolve harmonics. An encoder that takes the pulses of a
voice for clicks adds noise to it, and the decoded sound shows little of why.
"""

import numpy as np

_SINGLE_CHANNEL, _CHANNEL_PAIR = 0, 1
_EIGHT_SHORT_BLOCKS = 2
_FRAME_SAMPLES = 1024
_STRETCH_S = 2.0  # about the shortest vowel. Silence around it must not thin the share out


def has_short_blocks(frame: bytes) -> bool:
    """Of the first channel of a low-complexity frame, with or without the header of a bare stream."""
    if frame[:1] == b"\xff" and len(frame) > 1:
        frame = frame[7 if frame[1] & 1 else 9 :]
    bits = int.from_bytes(frame[:4].ljust(4, b"\0"))
    # After the element's kind and tag: a pair's flag for a shared window, a channel's own gain, a spare bit.
    if bits >> 29 == _SINGLE_CHANNEL:
        before = 7 + 8 + 1
    elif bits >> 29 == _CHANNEL_PAIR:
        before = 7 + 1 + (0 if bits >> 24 & 1 else 8) + 1
    else:
        return False
    return bits >> (30 - before) & 3 == _EIGHT_SHORT_BLOCKS


def densest_share(short: bytearray, rate_hz: int) -> float:
    """The highest share of such frames in any stretch of 2 s."""
    count = min(round(_STRETCH_S * rate_hz / _FRAME_SAMPLES), len(short))
    totals = np.cumsum(np.frombuffer(b"\0" + short, np.uint8), dtype=np.int64)
    return round(float((totals[count:] - totals[:-count]).max() / count), 3)
