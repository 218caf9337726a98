"""Writing what someone else needs to implement a design: its specification, known answers and HElib parameters."""

import json
import math
import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from ciphers.design import Design
from ciphers.model.draws import declared
from ciphers.text.listing import listing
from ciphers.text.templates import plain, render
from ciphers.vectors import make_case
from explorer.api import as_design
from explorer.describe import describe
from explorer.settings import read_settings, requirements
from explorer.values import FOLDER
from fhe_common.errors import InputError, NoFitError
from fhe_common.json_file import MAX_BYTES
from fhe_eval.backends.helib.chain import context_builder
from search.parameters.chains import Fit
from search.parameters.fit import fits_and_misses, no_fit
from search.parameters.requirements import Requirements

_BLOCKS_PER_CASE = (1, 2, 1, 3)
_MANY_BYTES = 2**19  # with more drawn values than this in a block, there is one case


def export(design: Design | str, out: str | os.PathLike[str], **options: object) -> dict[str, Any]:
    """Write a design's specification and known answers to the folder `out`. Parameters left out are fitted.

    `warning` in the result says what is wrong with the parameters, or why there are none.
    """
    asked, design, folder = read_settings("export", options), as_design(design), FOLDER.read(out, "out")
    specification, vectors, title = folder / "specification.md", folder / "vectors.json", f"# {plain(design.name)}"
    ours = specification.is_file() and specification.read_bytes().splitlines()[:1] == [title.encode()]
    if not ours and (taken := [path for path in (specification, vectors) if path.exists()]):
        raise InputError(f"{taken[0]} exists and is not an export of {design.name}; choose another --out")
    record, cases = describe(design), _cases(design)
    wanted = requirements(asked, security=0 if asked.insecure and asked.m else design.security)
    try:
        found = _parameters(design, wanted, asked)
        warning = found.reason
    except (InputError, NoFitError) as error:
        if asked.m or asked.bits or asked.c or asked.packing:
            raise
        found, warning = None, str(error)
    weak = bool(found and found.plan.params.level(asked.estimate) < design.security)
    bgv = found.as_dict() if found else {}
    text = render(
        "specification.md.j2",
        title=title,
        design=design,
        record=record,
        body=design.specification() if design.specification else listing(design),
        bgv=bgv,
        context=found and context_builder(found.plan.params),
        insecure=weak,
        warning=warning,
    )
    origin = "fhe-explorer export, on random inputs"
    folder.mkdir(parents=True, exist_ok=True)
    specification.write_text(text, encoding="utf-8")
    vectors.write_text(json.dumps({"design": design.name, "origin": origin, "cases": cases}, indent=1) + "\n")
    return {
        "design": design.name,
        "specification": str(specification),
        "vectors": str(vectors),
        **{name: bgv.get(name) for name in ("m", "p", "r", "bits", "c", "packing", "security", "security_lwe")},
        "insecure": weak,
        "warning": warning or None,
    }


def _cases(design: Design) -> list[dict[str, object]]:
    spell_out = design.specification is None
    values = declared(design.core).values() if spell_out else ()
    size = sum(math.prod(value.shape) * (1 if value.bound == 2 else 10 + len(str(value.bound))) for value in values)
    if size > MAX_BYTES // 2:
        raise InputError(f"one block of {design.name} draws too many values to write out; export a smaller instance")
    rng = np.random.default_rng(0)
    return [make_case(design, rng, count, spell_out) for count in _BLOCKS_PER_CASE[: 1 if size > _MANY_BYTES else None]]


def _parameters(design: Design, wanted: Requirements, asked: SimpleNamespace) -> Fit:
    """A full set of parameters is kept even if it is predicted to be short of capacity."""
    m, bits, c = asked.m, asked.bits, asked.c
    tried = fits_and_misses(design, wanted, "helib", m=m, bits=bits, c=c, packing=asked.packing)
    if not tried or (tried[0].unmet and not (m and bits and c)):
        raise no_fit(design, wanted, tried)
    if (level := tried[0].plan.params.level(wanted.estimate)) < wanted.security:
        raise InputError(
            f"m = {m}, bits = {bits}, c = {c} give {level:.1f} bits of security, and {design.name} aims at "
            f"{design.security}; take a larger m or fewer bits, or pass --insecure"
        )
    return tried[0]
