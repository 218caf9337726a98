"""The design report of a study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from explorer.output import cell_text, csv_text
from explorer.reports import wording
from explorer.reports.document import Block, Bullets, Command, Document, Paragraph, Row, Section
from explorer.reports.formats.writer import Folder, Formats, parse_formats, write_document
from explorer.reports.numbers import counted, seconds, size
from explorer.reports.sections import answers, margins, timings, verdict, workload
from explorer.reports.sections import candidates as tables
from explorer.reports.sections.client import client_table
from explorer.reports.sections.pareto import pareto_figure
from explorer.reports.sections.recommendation import by_space, opening_sections
from explorer.study.results import Study

_FEATURED = 4  # designs in one figure
_UNITS = dict.fromkeys(("max_latency", "time_limit", "solver_time"), seconds) | dict.fromkeys(
    ("max_memory", "max_key_size", "message_size", "max_upload", "max_setup_upload", "max_encrypted_key"), size
)
_EMPTY_COLUMNS = ("design", "m", "bits", "c", "security", "rounds", "margin_rounds", "predicted_ms_per_bit", "measured")


def write_study_report(study: Study, folder: Folder, formats: Formats = ("html",)) -> list[Path]:
    """Write report.html and candidates.csv, and the other `formats`. Return the files written."""
    rows = study.candidate_rows
    listing = {"candidates.csv": csv_text(rows, None if rows else _EMPTY_COLUMNS)}
    return write_document(study_document(study), folder, parse_formats(formats) | {"html"}, listing)


def study_document(study: Study) -> Document:
    stored, study = study, _annotated(study)
    settings, spaces = study.settings, by_space(study.candidates)
    ordered = [each for candidates in spaces.values() for each in candidates]
    named = [
        each
        for each in ordered
        if each["baseline"] or (each["recommended"] and wording.space(each) == next(iter(spaces)))
    ]
    named.sort(key=lambda each: each["baseline"])
    leading = named + sorted((each for each in ordered if each not in named), key=lambda each: not each["measured"])
    timed = [each["measured"] for each in leading if each["measured"]]
    plots: list[Block] = []
    listings: list[Block] = []
    comparisons: list[Block] = []
    for index, (space, candidates) in enumerate(spaces.items()):
        suffix = f"-{index + 1}-{re.sub('[^a-z0-9]+', '-', space.lower()).strip('-')}" if index else ""
        if not index or any(map(wording.found, candidates)):
            plots.append(pareto_figure(f"pareto{suffix}", space, candidates, wording.baseline_name(settings)))
            share = len(candidates) / len(ordered)
            listings.append(tables.candidates_table(f"candidates{suffix}", space, candidates, share))
        if any(each["compared"] or each["published"] for each in candidates):
            comparisons.append(tables.comparison_table(f"comparison{suffix}", space, candidates))
    if comparisons and len(spaces) > 1:
        comparisons.insert(0, Paragraph(_SPACES_APART))
    first = next(iter(spaces.values()), [])
    details = [
        Section("Where the time goes, and what sets the rounds", workload.explanation_blocks(first, study.analyses)),
        Section("Message size", workload.message_blocks(first, settings)),
        Section("Structures", workload.structure_blocks(study.structures, study.designs_ranked)),
        Section("Pareto front", plots),
        Section("Rings", tables.ring_blocks(study.rings)),
        Section("Candidates", listings),
        Section("Security margins", _margins(study, leading, named)),
        Section(
            "Measurements",
            [timings.measurements_table(study.measurements)] if timed else ([_UNMEASURED] if ordered else []),
        ),
        Section("The client's cost", [client_table(timed)] if timed else []),
        *timings.timing_sections(timed[:_FEATURED]),
        Section("Library ciphers", comparisons),
        Section("Rejections", tables.rejection_blocks(study.rejected) + tables.shortfall_blocks(study.candidates)),
        Section("Failed runs", tables.failure_blocks(study.candidates)),
        Section("The full names of the designs", tables.name_blocks(ordered)),
        Section("Assumptions", [Bullets(_ASSUMPTIONS)]),
        Section("Remaking this report", _remaking(study)),
    ]
    sections = [*opening_sections(study, _cautions(study)), *(replace(each, folded=True) for each in details)]
    subtitle = (
        f"Ciphers for transciphering under BGV · {settings['security']}-bit security · "
        f"{counted(len(ordered), 'candidate')}, {len(timed):,} measured · "
        f"{str(study.provenance['date'])[:10]}"
    )
    title = f"Design report: {settings['name']}" if settings["name"] else "Design report"
    return Document(title, subtitle, sections, stored.as_dict())


def _annotated(study: Study) -> Study:
    """The study with the nickname in each record of a design, and with a mark on each gain that is a tie."""
    nicknames = {each["design"]: {"nickname": each["nickname"]} for each in study.candidates}
    candidates = [
        each
        | {"measured": each["measured"] and each["measured"] | nicknames[each["design"]]}
        | {"within_noise": answers.ties_with_its_rival(each, study.candidates)}
        for each in study.candidates
    ]
    analyses = {name: each | nicknames.get(name, {}) for name, each in study.analyses.items()}
    return replace(study, candidates=candidates, analyses=analyses)


_SPACES_APART = (
    "Each plaintext space has its own table. A bit that arrives inside a field element cannot be computed on as a "
    "separate bit without more work, so times per bit do not compare across the tables."
)
_UNMEASURED = Paragraph("Nothing was measured: every time and capacity in this report is a prediction.")
_ASSUMPTIONS = (
    wording.TIMING_MEANING,
    "A predicted time or capacity comes from a model of the back end's costs and noise. It ranks the candidates; quote "
    "only measured figures as timings.",
    wording.LATTICE_MEANING,
    wording.ATTACK_MEANING,
    wording.RULE_MEANING,
    wording.ENGINE_MEANING,
)


def _cautions(study: Study) -> list[Block]:
    stopped = "This study was stopped before it had finished. Run its command again to complete it."
    notes = [*([] if study.provenance["finished"] else [stopped]), *map(verdict.sentence, study.notes)]
    return [*(Paragraph(each, warning=True) for each in notes), *wording.subring_warning(study.candidates)]


def _margins(study: Study, leading: Sequence[Row], named: Sequence[Row]) -> list[Block]:
    names = [name for name in dict.fromkeys(each["design"] for each in leading) if name in study.analyses]
    if not names:
        return []
    analyses = [study.analyses[name] for name in names]
    drawn = max(1, len({each["design"] for each in named} & set(names)))
    return [
        *margins.margin_blocks(analyses),
        *margins.warnings(analyses[:drawn]),
        *margins.findings_blocks(analyses[0]),
    ]


def _remaking(study: Study) -> list[Block]:
    provenance = study.provenance
    facts = {key: value for key, value in study.settings.items() if not isinstance(value, Mapping)}
    facts |= study.settings["limits"]
    facts = {
        key.replace("_", " "): _UNITS[key](value) if key in _UNITS else value
        for key, value in facts.items()
        if value not in (None, "", [])
    }
    facts.setdefault("seed", "none: from the operating system")
    versions = provenance["versions"] | {each["backend"]: each["backend_version"] for each in study.measurements}
    facts |= {
        "machine": wording.machine_text(provenance["machine"]),
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "date": provenance["date"],
    }
    shown = {key: cell_text(value, digits=False) for key, value in facts.items()}
    return [Command(provenance["command"]), wording.facts_table("settings", "Settings, machine and versions.", shown)]
