"""The parts of a report that show `evaluate` records."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from explorer.reports import wording
from explorer.reports.axes import COLOURS, MARKERS, legend_below, whole_ticks
from explorer.reports.document import Block, Column, Figure, Paragraph, Row, Section, Table, Text
from explorer.reports.numbers import at_least, counted, seconds, significant, size, whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LAYERS = {
    "linear": "Linear layers",
    "sbox": "S-boxes",
    "public": "Public values",
    "bits": "Splitting into bits",
    "other": "Other",
}
_SUBRING = "; in a subring, outside the HE standard"
_IDENTITY = ("design", "m", "bits", "c", "insecure", "keys", "backend", "packing", "schedule", "threads", "isa")


def setting(record: Row) -> str:
    """All but the packing that two timings must share to be compared."""
    parts = [
        f"{record['backend']} back end",
        record["schedule"] and f"{record['schedule']} schedule",
        counted(record["threads"], "thread"),
        record["isa"] and f"instruction set {record['isa']}",
        f"on {record['machine']['processor']}",
    ]
    return ", ".join(filter(None, parts))


def conditions(records: Sequence[Row]) -> Text:
    """Under what the records were measured: what most of them share, then the exceptions."""
    described = [
        f"{setting(each)}; packing: {each['packing']}{_SUBRING if each.get('subring') else ''}" for each in records
    ]
    usual = Counter(described).most_common(1)[0][0]
    shared = setting(records[described.index(usual)])
    exceptions = [
        (" For ", wording.named(each), f", {text.removeprefix(f'{shared}; ')}.")
        for each, text in zip(records, described, strict=True)
        if text != usual
    ]
    return f"Measured on the {usual}.", exceptions


def identity(record: Row) -> dict[str, object]:
    """The fields that place a timing in a CSV file."""
    named = {"nickname": record.get("nickname"), "machine": wording.machine_text(record["machine"])}
    return {key: record[key] for key in _IDENTITY} | named


def flat(record: Row) -> dict[str, object]:
    scalars = {key: value for key, value in wording.quotable(record).items() if not isinstance(value, dict | list)}
    derived = {"repeat": len(record["repeat_seconds"]), "kb_per_second": 1 / (8 * record["ms_per_bit"])}
    return identity(record) | derived | scalars  # a stored record may have no throughput


def measurements_table(records: Sequence[Row]) -> Table:
    columns = [
        *(wording.DESIGN, wording.INSECURE),
        Column("ms_per_bit", "Time per bit (ms)", significant),
        Column("eval_seconds", "Latency (s)", significant),
        Column("kb_per_second", "Throughput (kB/s)", significant),
        Column("repeat", "Median of", whole),
        Column("message_bits", "Message (bits)", whole),
        Column("capacity_left", "Capacity left (bits)", at_least),
        *(wording.RING, *wording.CHAIN, wording.PACKING, wording.KEYS),
        Column("key_bytes", "Evaluation keys in memory", size),
        Column("peak_rss_mb", "Peak memory", lambda megabytes: size(megabytes * 2**20)),
    ]
    note = conditions(records), wording.lanes_note(records)
    return Table("measurements", "The measured runs.", columns, [flat(each) for each in records], note, sortable=True)


def timing_sections(records: Sequence[Row]) -> list[Section]:
    """Capacity round by round and time by layer, for a few records."""
    if not records:
        return []
    return [Section("Capacity by round", _capacity(records)), Section("Time by layer", _layers(records))]


def _capacity(records: Sequence[Row]) -> list[Block]:
    records = [each for each in records if each["capacity_by_round"]]
    if not records:
        return []

    def draw(axes: "Axes") -> None:
        for record, colour, marker in zip(records, COLOURS, MARKERS, strict=False):
            rounds, left = zip(
                *((each["round"], each["capacity"]) for each in record["capacity_by_round"]), strict=True
            )
            axes.plot(rounds, left, color=colour, marker=marker if len(rounds) <= 40 else "", markersize=4)
        axes.set(xlabel="Round", ylabel="Capacity left, measured (bits)", ylim=(0, 1.06 * axes.get_ylim()[1]))
        axes.grid(axis="y")
        whole_ticks(axes.xaxis)
        legend_below(axes, list(axes.lines), [wording.labelled(each) for each in records])

    rows = [identity(record) | step for record in records for step in record["capacity_by_round"]]
    caption = "The capacity of the last ciphertext that each round computes. ", conditions(records)
    text = (
        "Capacity is the noise budget: the bits between a ciphertext's modulus and the bound on its noise. The drop "
        "from one round to the next is what that round uses, and what remains at the end is left for the server's own "
        "computation."
    )
    return [Paragraph(text), Figure("capacity-by-round", caption, draw, 2.5 + 0.2 * len(records), rows)]


def _seconds_by_layer(record: Row) -> dict[str, float]:
    spent: Counter[str] = Counter()
    for each in record["layers"]:
        spent[each["layer"]] += each["seconds"]
    named = {kind: float(spent[kind]) for kind in _LAYERS if kind != "other"}
    return named | {"other": max(0.0, record["eval_seconds"] - sum(named.values()))}


def _layers(records: Sequence[Row]) -> list[Block]:
    spent = [_seconds_by_layer(each) for each in records]

    shown = {kind: heading for kind, heading in _LAYERS.items() if kind != "bits" or any(each[kind] for each in spent)}

    def draw(axes: "Axes") -> None:
        places, ends = range(len(records)), [0.0] * len(records)
        colours = dict(zip(_LAYERS, (*COLOURS[:4], COLOURS[-1]), strict=True))
        for kind in shown:
            widths = [100 * each[kind] / sum(each.values()) for each in spent]
            axes.barh(places, widths, 0.36, ends, color=colours[kind], edgecolor="white", linewidth=0.5)
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
        for place, record in zip(places, records, strict=True):
            label = wording.labelled(record, f": {seconds(record['eval_seconds'])}")
            axes.text(0, place - 0.22, label, size=9, va="bottom")
        axes.set(xlabel="Share of the measured time (%)", yticks=[], ylim=(len(records) - 0.65, -0.75), xlim=(0, 100))
        axes.spines["left"].set_visible(False)
        legend_below(axes, axes.containers, list(shown.values()), columns=4)

    columns = [wording.DESIGN, wording.INSECURE, wording.RING]
    columns += [Column(f"{kind}_seconds", heading, significant) for kind, heading in shown.items()]
    rows = [
        identity(record) | {f"{kind}_seconds": time for kind, time in parts.items()} | {"seconds": sum(parts.values())}
        for record, parts in zip(records, spent, strict=True)
    ]
    note = "Public values are those that the server derives from the nonce, in the clear. ", conditions(records)
    caption = "Where the time of one run goes. ", conditions(records)
    return [
        Figure("time-by-layer", caption, draw, 1.1 + 0.58 * len(records)),
        Table(
            "layer-times",
            "Measured seconds of one run, by kind of layer.",
            [*columns, Column("seconds", "Total", significant)],
            rows,
            note,
        ),
    ]
