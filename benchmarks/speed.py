"""The speed ratios of docs/performance.md, from one run on an idle machine.

The sides of a comparison take turns, at equal (m, bits, c) unless one is fitted. Each turn is a whole verified
`evaluate` in a new process.
"""

import argparse
import statistics
import time

import numpy as np

import explorer
from explorer.output import print_table
from fhe_eval.backends import registry
from fhe_eval.backends.builtin.backend import BuiltinBackend, instruction_sets
from fhe_eval.backends.helib.chain import bgv_parameters

FASTA = {"design": "fasta", "m": 30269, "bits": 500, "c": 2}
YU2X = {"design": "yu2x-8", "m": 28679, "bits": 530, "c": 9, "packing": "sliced"}
AES = {"design": "aes-128", "m": 53261, "bits": 900, "c": 4, "packing": "packed"}
YUPX = {"design": "yupx-65537-9", "m": 65536, "bits": 720, "c": 7, "packing": "sliced"}
PASTA = {"design": "pasta-4", "m": 65536, "bits": 470, "c": 9, "packing": "packed"}
PLAIN = {"backend": "helib", "schedule": "plain"}
BUILTIN = {"backend": "builtin"}


def groups(best: dict[str, object] | None) -> dict[str, dict[str, dict[str, object]]]:
    """For each group, its sides. The first is the one that the others are compared with."""
    others = {f"builtin, {isa}": FASTA | BUILTIN | {"isa": isa} for isa in instruction_sets()[1:]}
    found = {f"{best['design']}, builtin": best | BUILTIN} if best else {}
    return {
        "fasta": {
            "helib, plain": FASTA | PLAIN,
            "helib, tuned": FASTA | {"backend": "helib"},
            "builtin": FASTA | BUILTIN,
            **others,
            **found,
        },
        "yu2x-8": {"helib, plain": YU2X | PLAIN, "builtin": YU2X | BUILTIN},
        "aes-128": {"helib, plain": AES | PLAIN, "builtin": AES | BUILTIN},
        "yupx-65537-9": {"seal": YUPX | {"backend": "seal"}, "builtin": YUPX | BUILTIN},
        "pasta-4": {"seal": PASTA | {"backend": "seal"}, "builtin": PASTA | BUILTIN},
        "fit-fasta": {
            "designers'": FASTA | BUILTIN,
            **{f"fit, {n} spare bits": {"design": "fasta", "spare_bits": n} | BUILTIN for n in (233, 225)},
        },
        "fit-yu2x-8": {
            "designers'": YU2X | BUILTIN | {"bits": 500},
            **{f"fit, security {n}": {"design": "yu2x-8", "security": n} | BUILTIN for n in (139, 128)},
        },
        **{
            f"threads-{request['design']}": {
                f"{n} threads": request | BUILTIN | {"threads": n, "repeat": 3} for n in (1, 2)
            }
            for request in (FASTA, YU2X)
        },
    }


def compare(group: str, sides: dict[str, dict[str, object]], turns: int) -> list[dict[str, object]]:
    for name, request in list(sides.items()):
        if why := registry.unavailable(str(request["backend"])):
            print(f"{group}: {name} is left out, since {why}")
            del sides[name]
    runs = {name: [] for name in sides}
    for _ in range(turns):
        for name, request in sides.items():
            runs[name].append(explorer.evaluate(**request))
    first = next(iter(runs.values()))
    rows = []
    for name, records in runs.items():
        seconds = [record["eval_seconds"] for record in records]
        ratios = [theirs["ms_per_bit"] / ours["ms_per_bit"] for theirs, ours in zip(first, records, strict=True)]
        rows.append(
            {
                "group": group,
                "side": name,
                "seconds": statistics.median(seconds),
                "range": f"{min(seconds):.2f}-{max(seconds):.2f}",
                "speed per bit": statistics.median(ratios),
                "its range": f"{min(ratios):.2f}-{max(ratios):.2f}",
                "capacity": min(record["capacity_left"] for record in records),
                "log2_pq": records[0]["log2_pq"],
                "peak MB": round(max(record["peak_rss_mb"] for record in records)),
            }
        )
    return rows


def key_switch() -> str:
    """One rotation at Fasta's full modulus, beside its transforms alone. Keys take turns, so none is cached."""
    params = bgv_parameters(FASTA["m"], 2, 1, FASTA["bits"], FASTA["c"])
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
    return (
        f"key switch: {1000 * whole:.1f} ms; its {count} transforms alone: {1000 * alone:.1f} ms ({whole / alone:.2f}x)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--study", help="a study's folder; its recommended design joins the Fasta group")
    parser.add_argument("group", nargs="*", help="only these groups")
    arguments = parser.parse_args()
    best = None
    if arguments.study:
        chosen = next(each for each in explorer.load_study(arguments.study).candidates if each["recommended"])
        best = {key: chosen[key] for key in ("design", "m", "bits", "c", "packing")}
    if "fasta" in arguments.group or not arguments.group:
        print(key_switch(), flush=True)
    for group, sides in groups(best).items():
        if group in arguments.group or not arguments.group:
            print_table(compare(group, sides, arguments.turns))


if __name__ == "__main__":
    main()
