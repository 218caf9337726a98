"""The Seljuk paper: Table 1, its comparisons with AES and Vision, and the cost of each layer."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.reproduce.bench import Bench
from explorer.reproduce.jobs import DIGITS, SECURE, Job, Run, named
from explorer.reproduce.papers import seljuk_layers
from explorer.reproduce.printed import seljuk as printed
from explorer.reproduce.rows import Exhibit, Row, computed, not_run
from explorer.reproduce.timed import ratio, resting_on, timing

_VISION = {  # the paper prints no ring for these: each takes that of the Seljuk row named here
    "Vision 8x16": "Seljuk 16x8",
    "Vision 16x8": "Seljuk 16x8",
    "Vision 32x4": "Seljuk 32x4",
    "Vision 64x2": "Seljuk 64x2",
}
_OWN_CHAIN = "the paper prints neither bits nor c"


def exhibits(bench: Bench) -> list[Exhibit]:
    layers = seljuk_layers.jobs()
    jobs = {case: _job(case, row.m, row.security) for case, row in printed.TABLE_1.items()}
    jobs |= {case: _job(case, printed.TABLE_1[like].m, SECURE) for case, like in _VISION.items()}
    done = bench.run([jobs["AES"], *layers.values(), *jobs.values()])
    runs = {case: done[job] for case, job in jobs.items()}
    return [
        Exhibit(
            "table-1",
            "Table 1: AES and Seljuk",
            list(_table_1(runs)),
            "Each chain is the least that will do, with the c from 2 to 9 whose security is nearest the printed one. "
            "Seljuk's x^8 + x is not a permutation, so it has no decryption: we time its encryption, and AES's "
            "decryption. Round keys come encrypted from the client.",
        ),
        Exhibit(
            "ratios",
            "Ratios of running times",
            list(_ratios(runs)),
            'The paper\'s "x% faster" is read as a ratio of 1/(1 - x/100), which is what it means for Table 1. The '
            "paper prints no ring for Vision: ours is that of Seljuk on the same field, or on the next for GF(2^8).",
        ),
        Exhibit(
            "rounds",
            "Seconds a round, by kind of layer",
            list(_rounds(runs)),
            "From the runs of whole ciphers, each on its own ring and chain. The paper prints no such values.",
        ),
        seljuk_layers.exhibit({key: done[job] for key, job in layers.items()}),
    ]


def _job(case: str, m: int, level: float) -> Job:
    design = named("aes-128" if case == "AES" else case.replace(" ", "-"))
    return Job(design, "packed", (m,), digits=DIGITS, level=level)


def _table_1(runs: dict[str, Run]) -> Iterator[Row]:
    for case, row in printed.TABLE_1.items():
        run = runs[case]
        yield computed(case, "rounds", row.rounds, run.job.design.rounds)
        if run.fit:
            params = run.plan.params
            cause = f"{_OWN_CHAIN}; ours are {params.bits} and {params.c}"
            yield resting_on(computed(case, "security", row.security, params.security, within=5e-4, cause=cause), run)
        else:
            yield not_run(case, "security", row.security, run.why)
        yield timing(case, "minutes", row.minutes, run, unit=1 / 60)


def _ratios(runs: dict[str, Run]) -> Iterator[Row]:
    theirs: dict[tuple[str, str], float | None] = {
        (f"Seljuk {case.split()[1]}", case): None for case in _VISION if f"Seljuk {case.split()[1]}" in runs
    }
    theirs |= {pair: 1 / (1 - percent / 100) for pair, percent in printed.PERCENT_FASTER.items()}
    aes = printed.TABLE_1["AES"].minutes
    theirs |= {("AES", case): row.minutes / aes for case, row in printed.TABLE_1.items() if case != "AES"}
    for (faster, slower), value in sorted(theirs.items()):
        yield ratio(slower, f"time over {faster}", value, runs[slower], runs[faster], note=_OWN_CHAIN)


def _rounds(runs: dict[str, Run]) -> Iterator[Row]:
    for case, run in runs.items():
        for quantity, layer in (("S-boxes", "sbox"), ("linear layers", "linear")):
            row = timing(case, quantity, None, run, unit=1 / run.job.design.rounds, layer=layer)
            yield replace(row, explanation=run.origin) if run.record else row
