"""The leaders of a study: their time against the size of a message, and why each is what it is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from explorer.reports import wording
from explorer.reports.axes import COLOURS, legend_below, plain_log_ticks
from explorer.reports.document import Block, Bullets, Column, Figure, Paragraph, Row, Table, Text, code, plain, strong
from explorer.reports.numbers import counted, significant, size, whole
from explorer.reports.sections import margins, verdict
from explorer.reports.sections.answers import rival_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZES = np.unique(np.round(2 ** np.arange(4, 26.01, 1 / 8))).astype(int).tolist()  # bytes
_TICKS = {16: "16 B", 2**8: "256 B", 2**12: "4 KiB", 2**16: "64 KiB", 2**20: "1 MiB", 2**24: "16 MiB"}
_MOST_LINES = 4  # besides the best published cipher
_LAYERS = {
    "linear": "linear layers",
    "sbox": "non-linear layers",
    "public": "public values",
    "bits": "splitting elements into bits",
    "other": "the rest",
}


def _featured(candidates: Sequence[Row]) -> list[Row]:
    """The leaders, the quickest for one run, and the best published cipher."""
    sound = [each for each in candidates if not each["unmet"]]
    quickest = sorted(filter(wording.found, sound), key=lambda each: each["predicted_seconds"])[:1]
    leaders = [each for each in sound if each["recommended"] or "leader" in each["best_at"]][: _MOST_LINES - 1]
    rival = rival_of(leaders[0], candidates) if leaders else None
    shown = [*leaders, *quickest, *([rival] if rival else [each for each in sound if not wording.found(each)][:1])]
    return list({id(each): each for each in shown}.values())


def _curve(candidate: Row) -> list[float]:
    """The predicted times, under no more keys than its verdict is for."""
    return [candidate["predicted_seconds"] * -(-8 * each // candidate["message_bits"]) for each in _SIZES]


def _draw(axes: "Axes", shown: Sequence[Row], message_size: int | None) -> None:
    curves, lines = [_curve(each) for each in shown], []
    for each, curve, colour in zip(shown, curves, COLOURS, strict=False):
        lines += axes.step(_SIZES, curve, color=colour, linewidth=1.2, linestyle="--")
        if record := each["measured"]:
            axes.plot(record["message_bits"] / 8, record["eval_seconds"], "D", color=colour, markersize=5)
    if message_size:
        axes.axvline(message_size, color="black", linewidth=0.6, linestyle=":")
    times = [time for curve in curves for time in curve]
    times += [each["measured"]["eval_seconds"] for each in shown if each["measured"]]
    low, high = min(times) / 1.5, max(times) * 1.5
    axes.set(xscale="log", yscale="log", ylim=(low, high), xlabel="Message size", ylabel="Time for the message (s)")
    axes.set_xticks(list(_TICKS), list(_TICKS.values()))
    axes.set_xticks([], minor=True)
    plain_log_ticks(axes.yaxis, low, high)
    axes.grid()
    legend_below(axes, lines, [wording.labelled(each, f", {each['packing']}") for each in shown])


def message_blocks(candidates: Sequence[Row], settings: Row) -> list[Block]:
    if not (shown := _featured(candidates)):
        return []
    caption = (
        "Time against the size of a message, for the fastest designs and the best published cipher. "
        "A message takes a whole number of batches. The lines are predictions, "
        "and each diamond is the measurement of one batch."
    )
    points = [
        {"design": each["design"], "m": each["m"], "bytes": x, "predicted_seconds": y}
        for each in shown
        for x, y in zip(_SIZES, _curve(each), strict=True)
    ]
    asked = settings["message_size"]
    columns = [
        *(
            wording.DESIGN,
            *wording.GAINS,
            wording.VERDICT,
            wording.PACKING,
            wording.KEYS,
            Column("batches", "Batches", whole),
        ),
        Column("measured_message_seconds", "Measured (s)", significant, optional=True),
        Column("predicted_message_seconds", "Predicted (s)", significant),
        Column("upload_bytes", "Upload", size),
        Column("predicted_key_bytes", "Evaluation keys in memory", size),
        Column("predicted_setup_seconds", "Set-up (s)", significant),
        Column("predicted_memory_bytes", "Memory", size),
    ]
    note = (
        f"{wording.GAIN_MEANING} A measured time is that of one batch, times the batches. The upload is the "
        "ciphertext, the encrypted symmetric keys and the evaluation keys. Sizes and the set-up are predictions."
    )
    rows = [{key: value for key, value in each.items() if key != "measured"} for each in shown]
    what = f"a message of {size(asked)}" if asked else "one full batch"
    return [
        Figure("message-size", caption, lambda axes: _draw(axes, shown, asked), 3.2 + 0.3 * len(shown), points),
        Table("workload", f"What {what} takes.", columns, rows, note),
    ]


def _where_time_goes(candidate: Row) -> str:
    spent: Counter[str] = Counter()
    for each in candidate["measured"]["layers"] if candidate["measured"] else ():
        spent[_LAYERS.get(each["layer"], _LAYERS["other"])] += each["seconds"]
    how, spent = ("measured", spent) if spent else ("predicted", Counter(candidate["predicted_shares"]))
    shares = [
        f"{part / spent.total():.0%} to {name}" for name, part in spent.most_common() if part > spent.total() / 200
    ]
    return f"Its {how} time goes {wording.listing(shares)}." if shares else ""


def _what_sets_the_rounds(candidate: Row, analysis: Row | None) -> str:
    if candidate["verdict"] != "passes":
        text = " ".join([plain(verdict.statement(candidate)), *map(verdict.sentence, candidate["reasons"])])
        claimed = candidate["published"] and candidate["claim"]
        return f"{text} Its designers' claim, not ours: {candidate['claim']}." if claimed else text
    by = ", ".join(margins.furthest_attacks(analysis)) if analysis else ""
    reach = f"Attacks reach {candidate['rounds_attacked']} of its {candidate['rounds']} rounds" + (
        f" ({by})" if by else ""
    )
    fewer = "; ".join(candidate["one_round_fewer"])
    return f"{reach}." + (f" With one round fewer it would be rejected: {fewer}." if fewer else "")


def explanation_blocks(candidates: Sequence[Row], analyses: Mapping[str, Row]) -> list[Block]:
    items: list[Text] = [
        (
            wording.named(each),
            ". ",
            _where_time_goes(each),
            " ",
            _what_sets_the_rounds(each, analyses.get(each["design"])),
        )
        for each in _featured(candidates)
    ]
    return [Bullets(items)] if items else []


def structure_blocks(structures: Sequence[Row], designs_ranked: int) -> list[Block]:
    if not structures:
        return []
    text = (
        f"The search ranked {counted(designs_ranked, 'cipher')}, of {counted(len(structures), 'structure')}. A "
        "structure is a choice of a non-linear layer, a linear layer, a way to load the key and a way to give output. ",
        strong("These times are rough predictions. "),
        "They add up the costs of a structure's components, and estimate the rounds from the sizes of its key and its "
        "state, without building the circuit. ",
        "A design here has a verdict only if it is also among the candidates.",
    )
    columns = [
        *(Column("structure", "Structure", kind="prose"), Column("designs_ranked", "Ranked", whole)),
        Column("closed_form_ms_per_bit", "Best (ms/bit)", significant),
        *(Column("design", "Design", code, "prose"), wording.RING, wording.PACKING, wording.KEYS),
    ]
    caption = "The least predicted time of each structure within the limits."
    return [Paragraph(text), Table("structures", caption, columns, structures, sortable=True, most_rows=100)]
