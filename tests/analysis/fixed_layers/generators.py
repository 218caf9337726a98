"""Generators with fixed layers, sound and broken, and real linearization of their small members."""

import math
from functools import reduce

import numpy as np

from ciphers.model.clear import evaluate
from ciphers.model.linalg import circulant, is_invertible, kernel, rank
from ciphers.sampling.draws import Counter
from ciphers.sampling.sampler import XofSampler
from explorer import GF2, Block, Design, chi, concat, prime_field

P = 65537
ROWS = {2: [2, 1], 3: [2, 1, 1], 4: [2, 3, 1, 1], 6: [4, 2, 4, 3, 1, 1]}


def mixing(axes, skipped=0):
    """The product of an MDS matrix along each axis, but for the first few."""
    factors = [np.eye(a, dtype=np.uint64) if i < skipped else circulant(ROWS[a]) for i, a in enumerate(axes)]
    return reduce(np.kron, factors)


def cauchy(field, n, rng=None):
    """In a field of fewer than 2n elements it is only a random matrix."""
    rng = rng or np.random.default_rng(0)
    if field.size < 2 * n:
        return field.random(rng, (n, n))
    x, y = field.array(rng.choice(field.size, (2, n), replace=False))
    return field.inverse(field.subtract(x[:, None], y))


def circulant_blocks(field, s, words, seed=0):
    rows = field.random(np.random.default_rng(seed), (words, words, s))
    return field.array(np.block([[circulant(row) for row in each] for each in rows]))


def feistel(x):
    return concat([x[:1], x[1:] + x[:-1] ** 2])


def truncated(axes=(4, 6, 6), rounds=4, hide=10, diagonal=True, skipped=0, layer=feistel, p=P):
    """The key enters once, and the last elements of the state are hidden."""
    n = math.prod(axes)

    def keystream(c):
        x = c.key(n) * c.drawn("scale", n) if diagonal else c.key(n)
        for j in c.rounds(rounds):
            x = layer(mixing(axes) @ (x + c.drawn(f"constant{j}", n)))
        return (mixing(axes, skipped) @ x)[: n - hide]

    return Design(prime_field(p), 128, keystream=keystream, nonce_bits=128, data_limit=52)


def cubes(axes=(4, 6), rounds=4, last="fixed", p=P, power=lambda x: x**3):
    """Like HERA. The key that is added at the end is scaled by the nonce, or is not."""
    n = math.prod(axes)

    def keystream(c):
        key, x = c.key(n), list(range(1, n + 1))
        for j in c.rounds(rounds):
            x = power(mixing(axes) @ (key * c.drawn(f"scale{j}", n) + x))
        return mixing(axes) @ x + (key * c.drawn("last", n) if last == "scaled" else key)

    return Design(prime_field(p), 128, keystream=keystream, nonce_bits=128, data_limit=52)


def dense_bits(n, seed):
    rng = np.random.default_rng(seed)
    while not is_invertible(GF2, matrix := GF2.random(rng, (n, n))):
        pass
    return matrix


def counted_bits(n=351, rounds=5, bits=64):
    """χ between fixed dense layers, on the key plus a counter."""

    def keystream(c):
        key = c.key(n)
        x = concat([key[:bits] + c.drawn("counter", bits), key[bits:]])
        for j in c.rounds(rounds):
            x = chi(dense_bits(n, j) @ x)
        return dense_bits(n, rounds) @ x + key

    return Design(GF2, 128, keystream=keystream, sampler=XofSampler(counters=(Counter("counter", bits),)))


def unmixed_chi(n=351, rounds=6, constants=False):
    """Drawn dense layers at both ends, and no mixing between the layers of χ."""

    def keystream(c):
        key = c.key(n)
        x = c.drawn_matrix("first", n, n, invertible=True) @ key + c.drawn("opening", n)
        for j in c.rounds(rounds):
            x = chi(x + c.drawn(f"constant{j}", n) if constants and j else x)
        return c.drawn_matrix("last", n, n, invertible=True) @ x + key

    return Design(GF2, 128, keystream=keystream, nonce_bits=128)


def random_keys(design, count, seed=1):
    return design.domain.random(np.random.default_rng(seed), (count, design.key.length))


def stream(design, keys, blocks):
    """The keystream of one key in many blocks, or of many keys in one block."""
    return evaluate(design.core, np.atleast_2d(keys), None, design.draw([Block(int(each), 0) for each in blocks]))


def dimension(field, rows):
    """Of the span of 1 and of functions of the key, each given by its values on the same trial keys."""
    rows = np.vstack(rows)
    found = rank(field, np.vstack([rows, np.ones_like(rows[:1])]))
    assert found < min(rows.shape), "too few equations or trial keys to show the dimension"
    return found


def solution(field, rows, keys):
    """The key at which these functions vanish, as a sum of the trial keys by weights that they all annihilate."""
    weights = kernel(field, np.vstack(rows))
    weights = field.apply(weights.T, field.random(np.random.default_rng(0), (1, len(weights))))
    return field.multiply(field.apply(keys.T, weights), field.inverse(field.sum(weights)))[0]
