"""Whether a design's real draws are what the analysis of its networks assumes: fresh, uniform and independent."""

import numpy as np

from analysis.finding import Unsupported
from analysis.structure.cipher import CipherStructure
from ciphers.design import Block
from ciphers.model.clear import Draws

_BLOCKS = 96
_MOST_REJECTED = 0.6
_LEAST_VARIETY = 0.5  # of the different values that uniform draws would show


def real_draws(rounds: CipherStructure, count: int, seed: int = 0) -> Draws:
    """Half are the blocks of one message, and half have nonces that follow one another.

    Where a message shares its draws or is too short for that, all have such nonces.
    """
    design, nonces = rounds.design, 2**rounds.design.nonce_bits
    if design.shared_draws or count > (design.blocks_per_nonce or count):
        return design.draw([Block((seed + i) % nonces, 0) for i in range(count)])
    blocks = [Block((seed + i) % nonces, 0) if i % 2 else Block(seed % nonces, i // 2) for i in range(count)]
    return design.draw(blocks)


def _check_few_rejections(rounds: CipherStructure) -> None:
    """Rules that reject most draws of a layer would make its other draws, and so its weak ones, more common."""
    design, rng = rounds.design, np.random.default_rng(0)
    for j, layer in enumerate(rounds.affine):
        names = layer.choices.keys()
        rules = [rule for rule in design.apart if any(amount.choice in names for amount in rule.amounts)]
        bounds = {amount.choice: len(amount.options) for rule in rules for amount in rule.amounts}
        trials = ({name: int(rng.integers(bound)) for name, bound in bounds.items()} for _ in range(_BLOCKS))
        if sum(any(rule.broken_by(each) for rule in rules) for each in trials) > _MOST_REJECTED * _BLOCKS:
            raise Unsupported(f"its sampler rejects most draws of affine layer {j}, which makes the others more common")


def check_draws(rounds: CipherStructure) -> None:
    """Raises Unsupported if they are not."""
    design, names = rounds.design, [name for layer in rounds.affine for name in layer.choices]
    if len(set(names)) < len(names):
        raise Unsupported("its layers share their drawn rotations")
    _check_few_rejections(rounds)
    draws = real_draws(rounds, _BLOCKS)
    seen: set[bytes] = set()
    for name, each in design.drawn.items():
        if each.kind == "choice" and each.bound > 1:
            values = np.asarray(draws[name], np.int64)
            usual = each.bound * (1 - (1 - 1 / each.bound) ** (_BLOCKS // 2))
            varied = min(len(set(values[half::2].tolist())) for half in (0, 1)) >= max(2, _LEAST_VARIETY * usual)
            if not varied or (pattern := np.unique(values, return_inverse=True)[1].tobytes()) in seen:
                raise Unsupported(f"its sampler does not draw {name!r} uniformly and on its own")
            seen.add(pattern)
    fixed = {name: np.asarray(values)[:1] for name, values in draws.items() if design.drawn[name].kind == "choice"}
    for j, window in enumerate(rounds.affine):
        offsets = window(np.zeros((_BLOCKS, len(window.given)), np.uint8), {**draws, **fixed})
        folded = offsets ^ np.roll(offsets, 1, axis=1)
        if any((each == each[0]).all(axis=0).any() for each in (offsets, folded)):
            raise Unsupported(f"its affine layer {j} adds no drawn constant to some of the state")
