"""Writing what someone else needs to implement a design: its specification, known answers, programs and a paper."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ciphers.design import Design
from ciphers.model.draws import declared
from ciphers.text.listing import listing
from ciphers.text.templates import plain, render
from ciphers.vectors import make_case
from explorer.api import as_design
from explorer.describe import describe
from explorer.exporting.evidence import analysis_of, candidate_of, policy_of
from explorer.exporting.folder import Folder
from explorer.exporting.paper import paper
from explorer.exporting.parameters import following, parameters
from explorer.keywords import ExportKeywords, FilePath
from explorer.reports.wording import lattice_security
from explorer.settings import Settings
from explorer.study.results import load_study
from explorer.values import FOLDER
from fhe_common.errors import InputError, NoFitError
from fhe_common.json_file import MAX_BYTES
from fhe_eval.bgv.chain import context_builder
from fhe_eval.emit.client_cost import client_cost
from fhe_eval.emit.helib import helib_program
from fhe_eval.emit.lattigo import lattigo_plan, lattigo_program
from fhe_eval.emit.limits import NotEmittable
from fhe_eval.emit.reference import references
from fhe_eval.plan import Plan
from fhe_eval.rings.security import SUBRING_CAVEAT
from fhe_eval.timing.application import applied
from fhe_eval.timing.batches import beyond_data_limit
from search.designs.policy import Policy
from search.parameters.chains import spare_capacity
from search.parameters.requirements import Requirements
from search.parameters.workload import WorkloadFit, exported_memory_note

_BLOCKS_PER_CASE = (1, 2, 1, 3)
_MANY_BYTES = 2**19  # with more drawn values than this in a block, there is one case
_FILES = {
    "specification": "specification.md",
    "vectors": "vectors.json",
    "reference_c": "reference.c",
    "reference_py": "reference.py",
    "helib_program": "helib/main.cpp",
    "lattigo_program": "lattigo/schedule.go",
    "paper": "paper.tex",
}


def export(design: Design | str | None, out: FilePath, **options: Unpack[ExportKeywords]) -> dict[str, Any]:
    """Write a design's specification, known answers, programs and paper to the folder `out`.

    Parameters left out are fitted, or taken from `study`, whose recommended design is the default. In the result,
    `warning` says what is wrong with the parameters or why there are none, `omitted` what could not be written, and
    `notes` how the export departs from its study.
    """
    asked = Settings.read("export", options)
    study, fixed = load_study(asked.study) if asked.study else None, asked.fixes_parameters
    notes: list[str] = []
    if study:
        candidate = candidate_of(study, None if design is None else as_design(design).name, asked.space)
        design, (asked, notes) = design or candidate["design"], following(study, candidate, asked)
    elif design is None:
        raise InputError("name a design, or give --study to export the one that a study recommends")
    design = as_design(design)
    served = applied(design, asked.space, asked.compute)
    title = f"# {plain(design.name)}"
    folder = Folder(FOLDER.read(out, "out"), design.name, title)
    record, cases = describe(design), _cases(design)
    policy = policy_of(study).of(design) if study else Policy(design.security)
    waived = asked.insecure and (asked.m or (study and study.settings["insecure"]))
    wanted = replace(asked.requirements(), security=0 if waived else policy.security)
    try:
        found = parameters(served, wanted, asked, candidate if study and not fixed else None)
        warning = "; ".join(filter(None, (found.reason, exported_memory_note(found))))
    except (InputError, NoFitError) as error:
        if fixed:
            raise
        found, warning = None, str(error)
    weaknesses = []
    if found and found.plan.params.level(wanted.estimate) < policy.security:
        weaknesses.append(f"these parameters are below the design's {policy.security} bits")
    if found and beyond_data_limit(design, found.batches):
        weaknesses.append("a key serves more data than the design allows")
    weak, insecure, bgv = bool(weaknesses), "; ".join(weaknesses), found.as_dict() if found else {}
    files, omitted = _programs(design, found, wanted, "; ".join(filter(None, (insecure, warning))))
    files["specification.md"] = render(
        "specification.md.j2",
        title=title,
        design=design,
        record=record,
        body=design.specification() if design.specification else listing(design, "reference.py" in files),
        bgv=bgv,
        context=found and not asked.subring and context_builder(found.plan.params),
        lattice_security=bgv and lattice_security(bgv),
        subring_caveat=SUBRING_CAVEAT,
        insecure=weak,
        warning=warning,
        omitted=omitted,
    )
    origin = "fhe-explorer export, on random inputs"
    files["vectors.json"] = json.dumps({"design": design.name, "origin": origin, "cases": cases}, indent=1) + "\n"
    analysis = analysis_of(design, study, policy, bgv.get("keys", 1), asked.solver_time)
    timings = [each for each in study.measurements if each["design"] == design.name] if study else []
    client = client_cost(design)
    files["paper.tex"] = paper(design, record, bgv and bgv | {"insecure": weak}, analysis, timings, client)
    folder.write(files)
    return {
        "design": design.name,
        **{key: str(folder.path / name) if name in files else None for key, name in _FILES.items()},
        **{name: bgv.get(name) for name in ("m", "p", "r", "bits", "c", "packing", "security", "security_lwe")},
        **{name: bgv.get(name) for name in ("keys", "upload_bytes")},
        "subring": asked.subring,
        "insecure": weak,
        "verdict": analysis["verdict"],
        **client,
        "warning": warning or None,
        "omitted": omitted,
        "notes": notes,
    }


def _programs(
    design: Design, found: WorkloadFit | None, wanted: Requirements, warning: str
) -> tuple[dict[str, str], list[str]]:
    """The programs that can be written, and a sentence for those that cannot."""
    writers: dict[str, Callable[[Plan, int], dict[str, str]]] = {
        "helib/": lambda plan, blocks: helib_program(plan, spare_capacity(plan, wanted), warning, blocks)
    }
    if design.domain.p > 2:
        writers["lattigo/"] = lambda plan, blocks: lattigo_program(lattigo_plan(plan, wanted.spare, blocks))
    try:
        files = references(design)
    except NotEmittable as why:
        return {}, [f"reference.c, reference.py and {' and '.join(writers)} are not written: {why}"]
    if not found:
        return files, [f"{folder} is not written: there are no parameters" for folder in writers]
    omitted = []
    for folder, write in writers.items():
        try:
            files |= {folder + name: text for name, text in write(found.plan, found.batches.blocks).items()}
        except NotEmittable as why:
            omitted.append(f"{folder} is not written: {why}")
    return files, omitted


def _cases(design: Design) -> list[dict[str, object]]:
    spell_out = design.specification is None
    values = declared(design.core).values() if spell_out else ()
    size = sum(math.prod(value.shape) * (1 if value.bound == 2 else 10 + len(str(value.bound))) for value in values)
    if size > MAX_BYTES // 2:
        raise InputError(f"one block of {design.name} draws too many values to write out; export a smaller instance")
    rng = np.random.default_rng(0)
    return [make_case(design, rng, count, spell_out) for count in _BLOCKS_PER_CASE[: 1 if size > _MANY_BYTES else None]]
