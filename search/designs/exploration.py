"""The search through a family: in bulk if it is made of components, and otherwise design by design."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ciphers.design import Design
from ciphers.model.domain import GF2, field_of_size
from fhe_eval.timing.application import serves
from search.designs.candidates import Goal, Progress, SearchLog
from search.designs.records import Rejection
from search.designs.structure_search import StructureSearch
from search.parameters.fit import every_packing
from search.spaces.open_designs import OpenDesign, ParameterGrid, Values, family_members
from search.spaces.structured import Space, fields_for, is_structured, structured_space

_RINGS_TRIED = 4  # for each design and packing; `fit` tries more for a single design
# Sliced, each entry of a drawn matrix outside GF(2) is a constant to encode. With more than these a design takes many
# seconds to compile and is slower than one with smaller matrices, so only its other packings are tried.
_MOST_SLICED_ENTRIES = 2**16
_LONGER = 2  # the best designs that are also tried with one round more
_WITHOUT_A_LANE = 12  # designs whose listed word size fills no lane, and which are fitted with masks


class Part(NamedTuple):
    """A part of a search that needs nothing from the others, and so can have a log and a process of its own."""

    run: Callable[[SearchLog, Progress], None]
    of_bits: bool = False  # whether it ranks ciphers over GF(2) in bulk; such parts reuse much of each other's work


def family_parts(goal: Goal, name: str, listed: Values, target: int, spaces: Sequence[int] = ()) -> Iterator[Part]:
    """Together they rank about `target` ciphers of the family over each field, or all that it has.

    `spaces` are the sizes of the fields that the result may be in. Without them a design keeps its own, and a family of
    components that lists no field is searched for bits.
    """
    for grid in family_members(name, listed, goal.policy.security):
        if not is_structured(grid):
            yield Part(partial(_on_any_ring, grid.open_designs(), spaces))
            continue
        own = [None] if "field" in grid.listed else [2]
        for size in spaces or own:
            for space in _spaces_of(grid, goal, size):
                yield Part(partial(_in_bulk, space, size, target), of_bits=space.field == GF2)


def nothing_to_try(goal: Goal, name: str, spaces: Sequence[int]) -> Rejection:
    """For a family of which the search has neither kept nor rejected any design."""
    asked = " or ".join(str(field_of_size(size)) for size in spaces)
    reason = f"no ring up to m = {goal.wanted.largest_m()} has a lane for its words"
    return Rejection(name, None, "ring", f"it has no design for slots of {asked}, or {reason}" if spaces else reason)


def search_fastas_packing(log: SearchLog, grids: Sequence[ParameterGrid], target: int, progress: Progress) -> None:
    """Only for designs over GF(2) that fill each lane, of odd length, with a word."""
    for grid in filter(is_structured, grids):
        for space in _spaces_of(grid, log.goal, 2):
            if space.field == GF2:
                StructureSearch(log, space, subring=False).run_packed(target, progress)


def _spaces_of(grid: ParameterGrid, goal: Goal, size: int | None) -> list[Space]:
    policy = goal.policy
    fields = fields_for(grid, size)
    spaces = (structured_space(grid, policy.log2_layers, each, policy.least_hidden(each)) for each in fields)
    return [each for each in spaces if each.has_networks or each.has_matrices]


def _in_bulk(space: Space, size: int | None, target: int, log: SearchLog, progress: Progress) -> None:
    sizes = space.listed_sizes
    for subring in log.goal.wanted.ring_kinds:
        search = StructureSearch(log, space, subring, in_bits=size == 2 != space.field.size)
        search.run(target, progress)
        sizes = [s for s in sizes if s not in search.pricing.lanes]
    if space.field == GF2:
        shapes = [(s, b, network) for s in sizes for network in (True, False) for b in space.words(network)]
        firsts = [next(space.members(*shape), None) for shape in shapes[:_WITHOUT_A_LANE]]
        _on_any_ring([member.open_design for member in firsts if member], (), log, progress)


def _consider_on_any_ring(log: SearchLog, design: Design, spaces: Sequence[int]) -> list[float]:
    """The design on its best rings, in each space that it serves. Returns the kept times per bit."""
    served = [log.served(design, size) for size in spaces if serves(design, size)] if spaces else [design]
    entries = sum(math.prod(each.shape) for each in design.drawn.values() if each.kind == "matrix" and each.bound > 2)
    among = [each for each in every_packing(design) if each.width > 1 or entries <= _MOST_SLICED_ENTRIES]
    fits = (fit for each in served for fit in log.fits_on_any_ring(each, packing=among, rings_tried=_RINGS_TRIED))
    return [fit.ms_per_bit for fit in fits if log.consider(fit)]


def _on_any_ring(among: list[OpenDesign], spaces: Sequence[int], log: SearchLog, progress: Progress) -> None:
    open_: list[tuple[float, OpenDesign, int]] = []
    for done, open_design in enumerate(among):
        progress(done / len(among))
        design = log.fewest_rounds(open_design, keys=1)
        if design and (times := _consider_on_any_ring(log, design, spaces)) and open_design.least_rounds is not None:
            open_.append((min(times), open_design, int(design.parameters["rounds"])))
    for _, open_design, rounds in sorted(open_, key=lambda each: each[0])[:_LONGER]:
        if longer := log.built(open_design, rounds + 1):
            _consider_on_any_ring(log, longer, spaces)


def why_not(goal: Goal, design: Design, space: int | None = None) -> list[Rejection]:
    """The design's best candidate if it has one, and then each rejection, the nearest first."""
    log = SearchLog(goal)
    if not (margin := log.margin(design, 1)).passes:
        log.reject_margin(design, None, margin)
    fits = log.fits_on_any_ring(log.served(design, space))
    for fit in fits if margin.passes else [each for each in fits[:1] if each.unmet]:
        log.consider(fit)
    if not log.candidates:
        return log.rejected
    best = min(log.candidates.values(), key=lambda each: each.predicted_ms_per_bit)
    verdict = (
        f"meets the limits and the round rule at bits = {best.bits}, c = {best.c} ({best.packing}), with margin "
        f"{best.margin_rounds} and a predicted {best.predicted_ms_per_bit:.3g} ms a bit"
    )
    return [Rejection(design.name, best.m, None, verdict), *log.rejected]
