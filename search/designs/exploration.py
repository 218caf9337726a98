"""The search through a family's space. Families of components go to `contests`; others are fitted one by one."""

from ciphers.design import Design
from search.designs.candidates import Goal, Progress, Tally
from search.designs.contests import Contests
from search.designs.records import Rejection
from search.spaces.outlines import Outline, Values, family_members
from search.spaces.structured import structured_space

_LONGER = 2  # the best designs that are also tried with one round more
_WITHOUT_A_LANE = 12  # designs whose listed word size fills no lane, and which are fitted with masks


def search_family(tally: Tally, name: str, listed: Values, target: int, progress: Progress) -> None:
    """Rank about `target` ciphers of the family, or all that it has."""
    goal, found = tally.goal, (tally.kept, len(tally.rejected))
    for choices in family_members(name, listed, goal.policy.security):
        if (space := structured_space(choices, goal.policy.log2_layers)) is None:
            _on_any_ring(tally, choices.outlines(), progress)
            continue
        sizes = space.listed_sizes
        for subring in goal.wanted.ring_kinds:
            contests = Contests(tally, space, subring)
            contests.run(target, progress)
            sizes = [s for s in sizes if s not in contests.pricing.lanes]
        shapes = [(s, b, network) for s in sizes for network in (True, False) for b in space.words(network)]
        firsts = [next(space.members(*shape), None) for shape in shapes[:_WITHOUT_A_LANE]]
        _on_any_ring(tally, [member.outline for member in firsts if member], progress)
    if found == (tally.kept, len(tally.rejected)):
        tally.reject(name, None, "ring", f"no ring up to m = {goal.wanted.largest_m()} has a lane for its words")


def consider_on_any_ring(tally: Tally, design: Design) -> list[float]:
    """The design as `fit` would fit it. Returns the times per bit of what was kept."""
    return [fit.ms_per_bit for fit in tally.fits_on_any_ring(design) if tally.consider(fit)]


def _on_any_ring(tally: Tally, space: list[Outline], progress: Progress) -> None:
    open_: list[tuple[float, Outline, int]] = []
    for done, outline in enumerate(space):
        progress(done / len(space))
        design = tally.fewest_rounds(outline, keys=1)
        if design and (times := consider_on_any_ring(tally, design)) and outline.least_rounds is not None:
            open_.append((min(times), outline, int(design.parameters["rounds"])))
    for _, outline, rounds in sorted(open_, key=lambda each: each[0])[:_LONGER]:
        if longer := tally.built(outline, rounds + 1):
            consider_on_any_ring(tally, longer)


def why_not(goal: Goal, design: Design) -> list[Rejection]:
    """The design's best candidate if it has one, and then each rejection, the nearest first."""
    tally = Tally(goal)
    if not (margin := tally.margin(design, 1)).passes:
        tally.reject_margin(design, None, margin)
    fits = tally.fits_on_any_ring(design)
    for fit in fits if margin.passes else [each for each in fits[:1] if each.unmet]:
        tally.consider(fit)
    if not tally.candidates:
        return tally.rejected
    best = min(tally.candidates.values(), key=lambda each: each.predicted_ms_per_bit)
    verdict = (
        f"meets the limits and the round rule at bits = {best.bits}, c = {best.c} ({best.packing}), with margin "
        f"{best.margin_rounds} and a predicted {best.predicted_ms_per_bit:.3g} ms a bit"
    )
    return [Rejection(design.name, best.m, None, verdict), *tally.rejected]
