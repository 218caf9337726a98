"""Whether a design's real draws are what the analysis of its networks assumes: fresh, uniform and independent."""

from collections import defaultdict

import numpy as np

from analysis.finding import Unsupported
from analysis.rotations.mixers import alike_chances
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
    layers, rejected = [layer.choices.keys() for layer in rounds.affine], defaultdict[int, float](float)
    for rule in rounds.design.apart:
        names = [amount.choice for amount in rule.amounts]
        j = next((j for j, own in enumerate(layers) if own >= set(names)), None)
        if j is None or len(set(names)) < len(names):
            raise Unsupported("a rule of its sampler must name choices of one affine layer only, and each only once")
        options = [[amount.options if amount else (0,) for amount in word] for word in rule.words]
        rejected[j] += alike_chances(zip(*options, strict=True), rule.period).sum()
        if rejected[j] > _MOST_REJECTED:
            raise Unsupported(f"its sampler may reject most draws of layer {j}, which makes the others more common")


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
