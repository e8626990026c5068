"""What the room, the phone and the line did to a recording, and which measures that puts in doubt."""

from speechmotor.features.channel.effects import EFFECTS, Flaw, verdict_under
from speechmotor.features.channel.findings import Findings, findings
from speechmotor.features.channel.hum import Hum, find_hum, without_hum
from speechmotor.features.channel.signs import flaws

__all__ = [
    "EFFECTS",
    "Findings",
    "Flaw",
    "Hum",
    "find_hum",
    "findings",
    "flaws",
    "verdict_under",
    "without_hum",
]
