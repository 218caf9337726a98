"""A schedule's steps in *waves*: independent steps of about equal cost, which threads can run side by side."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fhe_eval.schedule.steps import Encrypt, Moves, Schedule, Step

_STEPS_PER_THREAD = 64  # how far a step may be brought forward, which bounds the further ciphertexts alive


class Wave(NamedTuple):
    steps: list[Step]
    dead: list[int]  # the registers that no later wave reads


def waves_of(schedule: Schedule, threads: int) -> list[Wave]:
    """The server's steps. For one thread they keep their order, one to a wave."""
    steps = [step for step in schedule.steps if not isinstance(step.op, Encrypt)]
    groups = [[step] for step in steps] if threads == 1 else list(_grouped(schedule, steps, threads))
    dead = iter(replace(schedule, steps=tuple(itertools.chain.from_iterable(groups))).last_uses())
    return [Wave(group, [register for _ in group for register in next(dead)]) for group in groups]


def _grouped(schedule: Schedule, steps: list[Step], threads: int) -> Iterator[list[Step]]:
    reach = _STEPS_PER_THREAD * threads
    for _, of_round in itertools.groupby(steps, lambda step: schedule.circuit.nodes[step.node].round):
        while window := list(itertools.islice(of_round, reach)):
            yield from _by_depth(window)


def _by_depth(steps: Sequence[Step]) -> list[list[Step]]:
    """Steps that lie equally far behind the first ones cannot depend on each other."""
    depth_of: dict[int, int] = {}
    groups: dict[tuple[int, str, int, int, int], list[Step]] = defaultdict(list)
    for step in steps:
        depth = 1 + max((depth_of.get(register, 0) for register in step.inputs), default=0)
        depth_of.update(dict.fromkeys(step.outputs, depth))
        moves = len(step.op.moves) if isinstance(step.op, Moves) else 0
        groups[depth, type(step.op).__name__, len(step.inputs), len(step.outputs), moves].append(step)
    return [groups[key] for key in sorted(groups)]
