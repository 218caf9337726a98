"""The speed ratios of docs/performance.md. Every run has the tuned schedule, and by default one thread."""

import math
import statistics
import time
from functools import partial

import numpy as np
from turns import Side, compare, evaluate

import explorer
from fhe_eval.backends import registry
from fhe_eval.backends.builtin.backend import BuiltinBackend, instruction_sets
from fhe_eval.bgv.chain import ChainRequest, bgv_parameters

RESHAPED = "fasta:s=75,b=9,rounds=6,key_words=4,extra_mixers=1"
DEEP = {"yu2x-8": "sliced", "aes-128": "packed"}  # sliced, AES takes ten times as long a run
SPARE_BITS = 200
DESIGNERS = {
    "fasta": {"m": 30269, "bits": 500, "c": 2},
    "yu2x-8": {"m": 28679, "bits": 500, "c": 9, "packing": "sliced"},
}


def _fitted(design: str, backend: str, **options: object) -> partial:
    """For 128-bit security. The deep ciphers get no spare capacity, which would need far larger rings.

    Their keys are sent as they are, since HElib takes many minutes to expand them, and no time here includes that.
    """
    spare = 0 if design in DEEP else SPARE_BITS
    options |= {"packing": DEEP[design], "direct_key": True} if design in DEEP else {}
    return partial(evaluate, design, backend=backend, security=128, spare_bits=spare, **options)


def _baseline(design: str, **options: object) -> list[Side]:
    """HElib and then the engine, each with its own fit."""
    engine = Side(f"{design}, built-in", _fitted(design, "builtin", **options))
    if why := registry.model("helib").unavailable():
        print(f"HElib is left out: {why}")
        return [engine]
    return [Side(f"{design}, HElib", _fitted(design, "helib", **options), once=True), engine]


def headline(turns: int, studies: list[str]) -> list[str]:
    """The engine's factor is against HElib, and each design's against Fasta on the engine, on its designers' ring."""
    sides = _baseline("fasta", m=DESIGNERS["fasta"]["m"])
    others = {RESHAPED: _fitted(RESHAPED, "builtin")}
    for study in studies:
        best = next(each for each in explorer.load_study(study).candidates if each["recommended"])
        ring = {"m": best["m"], "packing": best["packing"], "subring": bool(best.get("subring"))}
        name = best["design"] + (", subring" if ring["subring"] else "")
        others[name] = _fitted(best["design"], "builtin", **ring)
    sides += [Side(name, run, against=len(sides) - 1) for name, run in others.items()]
    return compare(f"Each is fitted for 128-bit security and {SPARE_BITS} spare bits", sides, turns)


def ciphers(turns: int) -> list[str]:
    paragraphs = []
    for design, packing in DEEP.items():
        paragraphs += compare(f"`{design}`, {packing}, fitted for 128-bit security", _baseline(design), turns)
    return paragraphs


def parameters(turns: int) -> list[str]:
    """The designers' parameters against `fit`, against two threads and, for Fasta, on each instruction set."""
    paragraphs = []
    for design, given in DESIGNERS.items():
        theirs = partial(evaluate, design, backend="builtin", **given)
        record = theirs()
        security = math.floor(min(record["security"], record["security_lwe"]))
        spare = math.floor(record["capacity_left"])
        [best] = explorer.fit(design, backend="builtin", trial=True, limit=1, security=security, spare_bits=spare)
        chosen = {name: best[name] for name in ("m", "bits", "c", "packing")}
        sides = [
            Side("the designers'", theirs),
            Side(
                f"fit: security {security}, {spare} spare bits", partial(evaluate, design, backend="builtin", **chosen)
            ),
            Side("two threads", partial(theirs, threads=2)),
        ]
        if design == "fasta":
            sides += [Side(isa, partial(theirs, isa=isa), once=True) for isa in instruction_sets()[1:]]
        paragraphs += compare(f"`{design}` on the built-in engine", sides, turns)
    return paragraphs


def key_switch() -> list[str]:
    """One rotation at Fasta's full modulus, beside its transforms alone. Keys take turns, so none is cached."""
    params = bgv_parameters(ChainRequest(p=2, r=1, **DESIGNERS["fasta"]))
    engine = BuiltinBackend(params.setup())
    elements = list(range(3, 11))
    engine.make_keys(elements)
    a = engine.encrypt(np.zeros(params.m, dtype=np.int64))
    times, before = [], engine.transforms()
    for element in 5 * elements:
        started = time.perf_counter()
        engine.automorphisms(a, [element])
        times.append(time.perf_counter() - started)
    count, whole = (engine.transforms() - before) // len(times), statistics.median(times)
    alone = count * engine.transform_seconds()
    return [f"A key switch takes {1000 * whole:.1f} ms, and its {count} transforms alone {1000 * alone:.1f} ms."]
