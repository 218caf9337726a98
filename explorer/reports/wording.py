"""Names, columns and cautions that several parts of a report use."""

from collections.abc import Iterable, Mapping, Sequence

from explorer.output import machine_text as machine_text
from explorer.reports.axes import shortened
from explorer.reports.document import Column, Paragraph, Row, Table, Text, code, joined, strong, symbol
from explorer.reports.numbers import at_least, significant, whole
from fhe_eval.rings.security import SUBRING_CAVEAT


def _tie(row: Row) -> str | None:
    return f"{significant(row['gain_over_published'])} (a tie)" if row.get("within_noise") else None


DESIGN = Column("design", "Design", code, "words", instead=lambda row: row.get("nickname"))
RING = Column("m", symbol("m"))
CHAIN = (Column("bits", "bits"), Column("c", symbol("c")))
PACKING = Column("packing", "Packing", kind="words")
GAINS = (
    Column("gain_over_published", "Measured gain", significant, optional=True, instead=_tie),
    Column("predicted_gain_over_published", "Predicted gain", significant, optional=True),
)
GAIN_MEANING = (
    "A gain is the throughput divided by that of the fastest published cipher that no attack breaks. It is a tie if "
    "the two timings are within each other's noise."
)
VERDICT = Column("verdict", "Verdict", kind="words", optional=True)
KEYS = Column("keys", "Keys", whole)
INSECURE = Column("insecure", "Parameters", lambda flag: strong("insecure") if flag else "", "words", optional=True)
HELIB_SECURITY = Column("security", "Lattice security, HElib's formula (bits)", at_least, optional=True)
LWE_SECURITY = Column("security_lwe", "Lattice security, LWE fit (bits)", at_least)

_FORMULA, _FIT = "HElib's formula", "a fit to the lattice estimator"
_CHECK_NAMES = {
    "groebner": "Gröbner basis",
    "round-rule": "the round rule",
    "published": "a published attack",
    "fixed-layers": "algebraic attacks",
    "dependence": "outputs that see few key bits",
    "degree": "a zero sum",
    "undoing the rounds": "recovering the last state",
    "own-attacks": "the designer's own attacks",
}
MARGIN_MEANING = (
    "A margin is the number of rounds beyond the most that an attack reaches. It speaks only of the attacks that were "
    "tried. An estimate is a cost formula, not an attack that was run."
)
LATTICE_MEANING = (
    "Lattice security is estimated in two ways: by HElib's formula, and by a curve fitted to lattice-estimator "
    "figures for dimensions 4,096 to 65,536 and 85 to 192 bits (the LWE fit), which extrapolates outside that range."
)
ATTACK_MEANING = (
    "A technique counts towards a margin only within the attack model, the data limit and the security level. A search "
    "that ran out of time says nothing of the rounds that it did not reach."
)
RULE_MEANING = (
    "The round rules use cost formulas that are reconstructed from published figures, not the authors' own. Their "
    "linear test is proved for uniformly random matrices only, and is a heuristic for layers made of rotations."
)
ENGINE_MEANING = (
    "The builtin back end is real BGV with HElib's key and error distributions. It is a measuring instrument, neither "
    "audited nor constant-time. Times compare only within one back end, thread count and machine."
)
TIMING_MEANING = (
    "A measured time is all the server's work for a new nonce: deriving and encoding the constants, the circuit, and "
    "adding the ciphertext. It leaves out key generation. Each result was decrypted and compared with the message."
)


def check_name(check: str) -> str:
    return _CHECK_NAMES.get(check, check.replace("-", " "))


def listing(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def quotable(record: Row) -> dict[str, object]:
    """The record without the figure of HElib's formula, if it is for a subring, which HElib does not have."""
    return {**record, "security": None} if record.get("subring") else dict(record)


def lattice_security(record: Row) -> str:
    """The estimates that apply, the lower first."""
    if record.get("subring"):
        return f"{at_least(record['security_lwe'])} bits by {_FIT}, if the subring is as hard as plain LWE"
    figures = sorted([(record["security"], _FORMULA), (record["security_lwe"], _FIT)])
    if len(shown := {at_least(bits) for bits, _ in figures}) == 1:
        return f"{shown.pop()} bits, by {_FORMULA} and by {_FIT} alike"
    return " and ".join(f"{at_least(bits)} bits by {source}" for bits, source in figures)


def found(candidate: Row) -> bool:
    """Whether the search itself proposed it."""
    return not (candidate["baseline"] or candidate["compared"] or candidate["published"])


def _placed(record: Row) -> Text:
    """A design on its ring, or under its parameter set."""
    where = (symbol("m"), f" = {record['m']}") if record["m"] else code(record["parameter_set"])
    return short_name(record), " at ", where


def short_name(record: Row) -> Text:
    return record.get("nickname") or code(record["design"])


def space(candidate: Row) -> str:
    """What it is ranked within."""
    return f"{candidate['space']} in subrings" if candidate["subring"] else str(candidate["space"])


def named(record: Row) -> Text:
    return _placed(record), " (insecure)" if record["insecure"] else ""


def labelled(record: Row, after: str = "") -> str:
    """The same, for a figure: on two lines if one would not hold it."""
    name = shortened(record.get("nickname") or record["design"])
    where = f"m = {record['m']}, c = {record['c']}" if record["m"] else record["parameter_set"]
    rest = where + (" (insecure)" if record["insecure"] else "") + after
    return f"{name},\n{rest}" if len(name + rest) > 70 else f"{name}, {rest}"


def baseline_name(settings: Row) -> str:
    """Fasta, unless the study chose another baseline."""
    return "the baseline" if settings["baseline"] or settings["baseline_m"] else "Fasta"


def own_keys(record: Row) -> Text:
    return (
        f"Its {whole(record['keys'])} lanes run under independent keys and the same nonce. Its speed holds only "
        "when all of them carry data; under one key it is that many times lower."
    )


def lanes_note(records: Iterable[Row]) -> str:
    several = any(each["keys"] > 1 for each in records)
    return " A design with several keys runs its lanes under independent keys." if several else ""


def insecure_warning(records: Iterable[Row], most: int = 4) -> list[Paragraph]:
    weak = [_placed(each) for each in records if each["insecure"]]
    more = f" and {len(weak) - most:,} more" if len(weak) > most else ""
    why = (
        ". The lattice security is below the level asked for, or a key serves more data than its cipher allows; "
        "such figures are for comparison only."
    )
    return [Paragraph((strong("Insecure parameters: "), joined(weak[:most]), more, why), warning=True)] if weak else []


def subring_warning(records: Iterable[Row]) -> list[Paragraph]:
    return [Paragraph(SUBRING_CAVEAT, warning=True)] if any(each.get("subring") for each in records) else []


def facts_table(name: str, caption: Text, facts: Mapping[str, str]) -> Table:
    columns = [Column("name", "Name", kind="words"), Column("value", "Value", str, "prose")]
    return Table(name, caption, columns, [{"name": key, "value": value} for key, value in facts.items()])
