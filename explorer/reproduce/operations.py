"""The costly calls of a schedule, counted as the papers count them."""

from ciphers.design import Design
from fhe_eval.schedule.lowering import compile_schedule
from fhe_eval.schedule.packing import Packing
from fhe_eval.schedule.steps import PlainProducts, Product


def operations(design: Design, packing: Packing) -> dict[str, int]:
    """For the tuned schedule, in lanes exactly as long as the word. A move that shifts at all is a rotation."""
    schedule = compile_schedule(design, packing, packing.width, True)
    steps, moves = schedule.steps, schedule.moves()
    shifts = [bool(move.shift % packing.width or move.amount) for move in moves]
    return {
        "products with a constant": sum(
            len(row) for s in steps if isinstance(s.op, PlainProducts) for row in s.op.rows
        ),
        "products": sum(len(step.inputs) // 2 for step in steps if isinstance(step.op, Product)),
        "rotations": sum(shifts),
        "Frobenius maps": sum(bool(move.frobenius) for move, shift in zip(moves, shifts, strict=True) if not shift),
    }
