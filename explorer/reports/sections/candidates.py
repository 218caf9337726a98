"""A study's tables: rings, candidates, library ciphers, rejections and failed runs."""

from collections import Counter
from collections.abc import Sequence

from explorer.reports import wording
from explorer.reports.document import Block, Column, Paragraph, Row, Table, Text, code, symbol
from explorer.reports.numbers import at_least, counted, significant, whole
from explorer.reports.sections import timings
from explorer.study.results import flat_candidate

_MOST_ROWS = 300  # of candidates in the HTML, over all plaintext spaces
_ROLES = {
    "baseline": "baseline",
    "compared": "library",
    "recommended": "recommended",
    "published": "library",
    "pareto": "Pareto front",
}
_PREDICTED_TIME = Column("predicted_ms_per_bit", "Predicted (ms/bit)", significant)
_MEASURED_TIME = Column("measured_ms_per_bit", "Measured (ms/bit)", significant, optional=True)


def _row(candidate: Row) -> Row:
    roles = [word for flag, word in _ROLES.items() if candidate[flag]][:1]
    if candidate["tied"]:
        roles.append("close to the fastest")
    roles = roles or candidate["best_at"][:1]
    roles += [word for flag, word in (("error", "run failed"), ("unmet", "misses a requirement")) if candidate[flag]]
    highlight = candidate["baseline"] or (candidate["recommended"] and not candidate["compared"])
    return wording.quotable(flat_candidate(candidate)) | {"remarks": roles, "highlight": highlight}


def _priority(row: Row) -> int:
    return 0 if row["highlight"] else 1 if row["measured"] or row["compared"] else 2 if row["pareto"] else 3


def _note(candidates: Sequence[Row]) -> Text:
    records = [each["measured"] for each in candidates if each["measured"]]
    return (
        f"{wording.GAIN_MEANING} " if any(each["published_rival"] for each in candidates) else "",
        f"Predictions are for one thread of the {candidates[0]['backend']} back end. HElib and LWE are the two "
        "estimates of lattice security, in bits.",
        wording.lanes_note(candidates),
        (" ", timings.conditions(records)) if records else "",
    )


def _table(name: str, caption: Text, candidates: Sequence[Row], timing: Sequence[Column], most_rows: int) -> Table:
    columns = [
        wording.DESIGN,
        *wording.GAINS,
        wording.VERDICT,
        wording.INSECURE,
        _MEASURED_TIME,
        _PREDICTED_TIME,
        *timing,
        Column("predicted_seconds", "Predicted latency (s)", significant),
        *(Column("rounds", "Rounds"), Column("margin_rounds", "Margin")),
        *(wording.RING, *wording.CHAIN, wording.PACKING, wording.KEYS),
        Column("security", "HElib", at_least, optional=True),
        Column("security_lwe", "LWE", at_least),
        Column("remarks", "Remarks", ", ".join, "words"),
    ]
    rows = [_row(each) for each in candidates]
    return Table(name, caption, columns, rows, _note(candidates), True, most_rows=most_rows, priority=_priority)


def candidates_table(name: str, space: str, candidates: Sequence[Row], share: float) -> Table:
    """`share` is this plaintext space's part of all the candidates."""
    caption = f"The candidates over {space}, by predicted time per bit."
    return _table(name, caption, candidates, [], max(20, round(_MOST_ROWS * share)))


def comparison_table(name: str, space: str, candidates: Sequence[Row]) -> Table:
    """The best parameters of each library cipher, beside the recommended design and the baseline."""
    best = {each["design"]: each for each in reversed(candidates) if each["compared"] or each["published"]}
    shown = [each for each in candidates if each["recommended"] or each["baseline"] or best.get(each["design"]) is each]
    latency = [Column("measured_eval_seconds", "Measured latency (s)", significant, optional=True)]
    return _table(name, f"Library ciphers over {space}.", shown, latency, _MOST_ROWS)


def name_blocks(candidates: Sequence[Row]) -> list[Block]:
    names = {each["design"]: each["nickname"] for each in candidates if each["nickname"]}
    rows = [{"nickname": nickname, "design": design} for design, nickname in names.items()]
    columns = [Column("nickname", "Nickname", kind="words"), Column("design", "Full name", code, "prose")]
    caption = "The search makes up a nickname for each design that it builds. Commands take only the full name."
    return [Table("names", caption, columns, rows, sortable=True)] if rows else []


def ring_blocks(rings: Sequence[Row]) -> list[Block]:
    if not rings:
        return []
    columns = [
        *(wording.RING, Column("p", symbol("p")), Column("phi", ("φ(", symbol("m"), ")"))),
        *(Column("d", symbol("d")), Column("slots", "Slots"), Column("candidates", "Candidates", whole)),
        Column("best_ms_per_bit", "Predicted best (ms/bit)", significant),
    ]
    used = sum(bool(ring["candidates"]) for ring in rings)
    text = (
        f"The candidates lie on {counted(used, 'ring')}. Modulo ",
        *(symbol("p"), ", the ", symbol("m"), "-th cyclotomic polynomial splits into factors of degree ", symbol("d")),
        ", one for each slot.",
    )
    times = sorted(ring["best_ms_per_bit"] for ring in rings if ring["best_ms_per_bit"] is not None)
    places = {time: place for place, time in enumerate(times)}
    table = Table(
        *("rings", "The rings considered.", columns, rings),
        sortable=True,
        most_rows=100,
        priority=lambda ring: places.get(ring["best_ms_per_bit"], len(rings)),
    )
    return [Paragraph(text), table]


def rejection_blocks(rejected: Sequence[Row]) -> list[Block]:
    if not rejected:
        return []
    nearest = sorted(rejected, key=lambda each: (each["shortfall"] or 1, each["tests_failed"]))
    examples = {each["requirement"]: each for each in reversed(nearest)}
    counts = Counter(each["requirement"] for each in rejected)
    rows = [{"requirement": name, "rejected": count, **examples[name]} for name, count in counts.most_common()]
    columns = [
        Column("requirement", "Requirement", lambda name: name.replace("_", " "), "words"),
        Column("rejected", "Rejected", whole),
        Column("design", "For example", code, "prose"),
        wording.RING,
        Column("reason", "Because", kind="prose"),
    ]
    return [Table("rejections", f"{counted(len(rejected), 'rejection')}, by the requirement missed.", columns, rows)]


def shortfall_blocks(candidates: Sequence[Row]) -> list[Block]:
    fields = ("design", "nickname", "space", "m", "bits", "c", "insecure", "unmet")
    rows = [{key: each[key] for key in fields} for each in candidates if each["unmet"]]
    columns = [wording.DESIGN, Column("space", "Over", kind="words"), wording.INSECURE, wording.RING]
    columns.append(Column("unmet", "What it misses", kind="prose"))
    caption = "Designs that miss a requirement, and are kept for comparison."
    return [Table("shortfalls", caption, columns, rows, most_rows=50)] if rows else []


def failure_blocks(candidates: Sequence[Row]) -> list[Block]:
    fields = ("design", "m", "bits", "c", "backend", "packing", "insecure", "error")
    rows = [{key: each[key] for key in fields} for each in candidates if each["error"]]
    columns = [wording.DESIGN, wording.INSECURE, wording.RING, *wording.CHAIN, Column("error", "Cause", kind="prose")]
    caption = "Runs that gave no verified result. These candidates have predictions only."
    causes = {each["design"]: each["analysis_error"] for each in candidates if each["analysis_error"]}
    unanalysed = [{"design": name, "error": cause} for name, cause in causes.items()]
    tables = [
        Table("failed-runs", caption, columns, rows, most_rows=50),
        Table(
            "failed-analyses",
            "Analyses that failed. These designs are unexamined, and their margins rest on the round rule alone.",
            [columns[0], columns[-1]],
            unanalysed,
        ),
    ]
    return [table for table in tables if table.rows]
