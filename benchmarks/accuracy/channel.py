"""Whether a value marked `ok` survives the room, the phone and the line.

python -m benchmarks.accuracy.channel [grid] [foreign] [unseen] [findings] [rooms] [memos] [clean]
    [tuning] [misses]

Real speech is degraded by simulation, saved, and given to `speechmotor measure` with its default settings.
The tables are of the speakers on whom no threshold was chosen; `tuning` shows the others. `misses` adds the
measures that are most often wrong and `ok`. All but `grid` and `clean` need sox and ffmpeg,
and `foreign` the dependency group `peers`.
"""

import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.channel_grid import (
    FFMPEG_MEMO,
    FOREIGN,
    GRID,
    RATE_HZ,
    TOLERANCES,
    UNSEEN,
    VOICE_MEMO,
    Take,
    grid_takes,
    takes,
    write_voice_memo,
)
from benchmarks.scratch import answer, scratch_folder
from speechmotor.dsp.resample import to_analysis_rate
from speechmotor.features.channel import EFFECTS
from speechmotor.features.channel.spectrum import bins, long_spectra
from speechmotor.features.measures.quality import UNLISTED
from speechmotor.ingest.audio import read_audio
from speechmotor.schemas.notes import words

_PLAINLY_FLAWED = {"clipped", "background", "masked"}
_FAINT_ECHOES = {"faint_echo", "echoed_tremor"}
_ECHOES = {"reverberation", "slight_echo", *_FAINT_ECHOES}
_MILD_ROOMS = ("faint echoes", "office, at 10 cm", "small room, near")
_FRAGILE = ("hnr", "jitter_local", "shimmer_local", "cpps", "amplitude_tremor_depth", "amplitude_tremor_rate")
_OF_THE_SPEAKER = {"weak_voicing", "aphonia"}
_folder = cache(scratch_folder)


class Outcome(NamedTuple):
    """Of a recording's first trial."""

    values: dict[str, float]
    ok: set[str]
    reasons: set[str]  # their codes
    spoilt: set[str]  # the measures that a finding about the recording doubts or withholds


def measured(files: Mapping[Path, Take]) -> dict[Take, Outcome]:
    found = {take: Outcome({}, set(), set(), set()) for take in files.values()}
    # A reason is known by the longest run of fixed words in its sentence.
    codes = {*EFFECTS, *_PLAINLY_FLAWED, *_ECHOES}
    phrases = {code: max(re.split("{.*?}", words()[code]), key=len) for code in codes}
    for task in sorted({"vowel" if take.is_vowel else "reading" for take in files.values()}):
        own = [path for path, take in files.items() if take.is_vowel == (task == "vowel")]
        for row in answer("measure", *own, "--task", task, "--jobs", 1):
            if row["trial"] != 1 or row["task"] != task or not row["file"]:
                continue
            values, ok, reasons, spoilt = found[files[Path(row["file"])]]
            reasons.update(given := {code for code, phrase in phrases.items() if phrase in row["reason"]})
            if given - _OF_THE_SPEAKER:
                spoilt.add(row["measure"])
            if row["value"] is not None:
                values[row["measure"]] = row["value"]
            if row["verdict"] == "ok":
                ok.add(row["measure"])
    return found


@cache
def excerpt(take: Take) -> np.ndarray:
    signal = to_analysis_rate(read_audio(take.path))[: round(take.longest_s * RATE_HZ)]
    return signal * np.float32(0.4 / np.abs(signal).max())


def written(take: Take, change: str, path: Path) -> Path:
    if change in (VOICE_MEMO, FFMPEG_MEMO):
        return write_voice_memo(take, path.with_suffix(".m4a"), by_ffmpeg=change == FFMPEG_MEMO)
    # The held-out speakers meet rooms and noises on which no threshold was chosen.
    seed = zlib.crc32(f"{change} {take.path.name}".encode(), 0 if take.tunes else 3)
    signal = (GRID | FOREIGN | UNSEEN)[change](excerpt(take), RATE_HZ, seed=seed)
    soundfile.write(path, signal / max(1, np.abs(signal).max() / 0.95), RATE_HZ, "PCM_16")
    return path


@cache
def outcomes(change: str, *, tunes: bool) -> dict[Take, Outcome]:
    chosen = [take for take in grid_takes() if take.tunes == tunes]
    return measured({written(take, change, _folder() / f"{n}.wav"): take for n, take in enumerate(chosen)})


def is_right(name: str, value: float, clean: float) -> bool:
    amount, share = TOLERANCES[name]
    return abs(value - clean) <= max(amount, share * abs(clean))


class Case(NamedTuple):
    """A value that is `ok` in the clean recording, after a change."""

    take: Take
    measure: str
    is_right: bool
    is_ok: bool


def cases(change: str, *, tunes: bool) -> list[Case]:
    changed = outcomes(change, tunes=tunes)
    return [
        Case(
            take,
            name,
            is_right(name, changed[take].values.get(name, np.nan), value),
            name in changed[take].ok,
        )
        for take, clean in outcomes("clean", tunes=tunes).items()
        for name, value in clean.values.items()
        if name in clean.ok and name in TOLERANCES
    ]


def _row(name: str, found: Sequence[Case], *, misses: bool = False) -> str:
    cells = [name]
    for is_vowel in (True, False):
        own = [case for case in found if case.take.is_vowel == is_vowel]
        ok = [case for case in own if case.is_ok]
        shares = [case.is_right for case in own], [case.is_ok for case in own], [case.is_right for case in ok]
        cells += [f"{np.mean(each):.0%}" if each else "-" for each in shares]
        if misses:
            given = Counter(case.measure for case in own)
            wrong = Counter(case.measure for case in ok if not case.is_right)
            cells[-1] += "".join(f" {each} {count}/{given[each]}" for each, count in wrong.most_common(6))
    return f"| {' | '.join(cells)} |"


def grid(changes: Iterable[str], *, tunes: bool, misses: bool) -> None:
    counts = Counter(take.is_vowel for take in outcomes("clean", tunes=tunes))
    columns = "right | still ok | right of those"
    print(f"\n| change | {counts[True]} vowels: {columns} | {counts[False]} of speech: {columns} |")
    print("|---" * 7 + "|")
    every: list[Case] = []
    for change in (change for change in changes if change != "clean"):
        every += (found := cases(change, tunes=tunes))
        print(_row(change, found, misses=misses), flush=True)
    print(_row("disordered speakers alone", [case for case in every if case.take.is_disordered]))
    print(_row("**all**", every))


def deserved(changes: Iterable[str], *, tunes: bool) -> None:
    """For each finding, where a change brought it alone: how often a value that it doubts is wrong."""
    spoilt: dict[str, list[bool]] = {}
    before = outcomes("clean", tunes=tunes)
    for change in changes:
        wrong = {(case.take, case.measure) for case in cases(change, tunes=tunes) if not case.is_right}
        for take, outcome in outcomes(change, tunes=tunes).items():
            if len(new := outcome.reasons - before[take].reasons) == 1 and new <= EFFECTS.keys():
                doubtful, withheld = EFFECTS[flaw := new.pop()]
                if names := doubtful & before[take].ok & TOLERANCES.keys() - withheld:
                    spoilt.setdefault(flaw, []).append(any((take, name) in wrong for name in names))
    print("\n| finding | recordings | with a wrong value among those doubted |\n|---|---|---|")
    for flaw, found in sorted(spoilt.items()):
        print(f"| {flaw} | {len(found)} | {np.mean(found):.0%} |")


def rooms(*, tunes: bool) -> None:
    """A row of the grid hides its most fragile measures among the others."""
    found = [case for change in _MILD_ROOMS for case in cases(change, tunes=tunes)]
    print("\n| in mild rooms | vowels: right | still ok | right of those | speech: right | ok | right |")
    print("|---" * 7 + "|")
    for name in _FRAGILE:
        print(_row(name, [case for case in found if case.measure == name]))


def memos(*, tunes: bool) -> None:
    """Every vowel as ffmpeg's AAC, since only a few are damaged."""
    vowels = list(enumerate(take for take in takes() if take.is_vowel and take.tunes == tunes))
    before, after = (
        measured({written(take, change, _folder() / f"{n}.wav"): take for n, take in vowels})
        for change in ("clean", FFMPEG_MEMO)
    )
    print("\n| measure | vowels | wrong | wrong and ok | right and not ok |\n|---|---|---|---|---|")
    for name in ("hnr", "cpps", "shimmer_local"):
        count = Counter(
            (is_right(name, after[take].values.get(name, np.nan), one.values[name]), name in after[take].ok)
            for take, one in before.items()
            if name in one.ok
        )
        wrong = count[False, True] + count[False, False]
        print(f"| {name} | {count.total()} | {wrong} | {count[False, True]} | {count[True, False]} |")


def ripple(take: Take) -> np.ndarray:
    """The mean phase of the spectrum's fine ripple, for each delay from 20 to 100 ms."""
    long = long_spectra(excerpt(take))
    level = np.log(long.power[long.under_db < 25, bins(500, 5000)])
    marks = np.fft.rfft(level * np.hanning(level.shape[1]))[:, 90:450]
    phases = np.mean(marks / np.abs(marks), axis=0)
    return phases / np.linalg.norm(phases)


def real_echoes(found: Mapping[Take, Outcome]) -> None:
    """A false alarm has a ripple of its own. A room's is also in the speaker's other recordings."""
    print(
        "\n| recordings | finding | files | same ripple in another file | median HNR |\n" + "|---" * 5 + "|"
    )
    for corpus in ("timit", "torgo", "speechocean", "minsk_als"):
        own = [take for take in found if take.corpus == corpus]
        ripples, who = np.array([ripple(take) for take in own]), np.array([take.subject for take in own])
        alike, is_other = (ripples @ ripples.conj().T).real, who[:, None] != who
        best = np.where(is_other | np.eye(len(own), dtype=bool), -1, alike).max(axis=1)
        # As alike as strangers' files are, by chance, for one file in twenty.
        is_shared = best > np.percentile(alike[is_other], 100 * 0.95 ** (1 / (len(own) / len(set(who)) - 1)))
        echoes = np.array([min(found[take].reasons & _ECHOES, default="none") for take in own])
        hnr_db = np.array([found[take].values.get("hnr", np.nan) for take in own])
        for echo in sorted(set(echoes)):
            rows = echoes == echo
            cells = rows.sum(), f"{is_shared[rows].mean():.0%}", f"{np.nanmedian(hnr_db[rows]):.1f}"
            print(f"| {corpus} | {echo} | {' | '.join(map(str, cells))} |")


def clean(*, tunes: bool) -> None:
    """Whole recordings, but for the plainly clipped or noisy. Not all alarms in the others are false."""
    columns = "values left ok | no problem | no finding | none but faint echo | none but echo | findings"
    print(f"\n| recordings | files | {columns} |\n" + "|---" * 8 + "|")
    groups: dict[str, list[Outcome]] = {}
    found = measured({take.path: take for take in takes() if take.tunes == tunes})
    found = {take: outcome for take, outcome in found.items() if not outcome.reasons & _PLAINLY_FLAWED}
    for take, outcome in found.items():
        for group in (take.corpus, "~disordered" if take.is_disordered else "~healthy", "~~all"):
            groups.setdefault(group, []).append(outcome)
    for group, own in sorted(groups.items()):
        rows = [outcome.reasons - _OF_THE_SPEAKER for outcome in own]
        kept = [name not in each.spoilt for each in own for name in each.ok | each.spoilt]
        spared = {*UNLISTED, *_FAINT_ECHOES}, set(), _FAINT_ECHOES, _ECHOES
        shares = [np.mean(kept), *(np.mean([flaws <= each for flaws in rows]) for each in spared)]
        seen = Counter(flaw for flaws in rows for flaw in sorted(flaws))
        listed = ", ".join(f"{flaw} {count}" for flaw, count in seen.most_common())
        print(
            f"| {group.lstrip('~')} | {len(rows)} | {' | '.join(f'{one:.0%}' for one in shares)} | {listed} |"
        )
    real_echoes(found)


def main(given: list[str]) -> None:
    tunes, misses = "tuning" in given, "misses" in given
    tables = {"grid": [*GRID, VOICE_MEMO], "foreign": [*FOREIGN, FFMPEG_MEMO], "unseen": [*UNSEEN]}
    others = {
        "findings": partial(deserved, chain(*tables.values())),
        "rooms": rooms,
        "memos": memos,
        "clean": clean,
    }
    for name in [word for word in given if word not in ("tuning", "misses")] or [*tables, *others]:
        if name in tables:
            grid(tables[name], tunes=tunes, misses=misses)
        else:
            others[name](tunes=tunes)


if __name__ == "__main__":
    main(sys.argv[1:])
