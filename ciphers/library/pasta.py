"""Pasta: two halves of t elements of GF(p), with drawn affine layers between Feistel-like squarings."""

import math
from collections.abc import Sequence

import numpy as np

from ciphers.components.nonlinear import cubing_field
from ciphers.components.xof import prime_field_draws
from ciphers.design import About, Block, Design
from ciphers.family import Family, check_range
from ciphers.model.clear import Draws
from ciphers.model.domain import Values
from ciphers.model.trace import Tracer, Word


def companion_powers(first_rows: Values, p: int) -> Values:
    """For each u, the matrix with G[0] = u and G[i][j] = u[j]·G[i-1][t-1] + G[i-1][j-1]."""
    blocks, t = first_rows.shape
    matrices = np.empty((t, t, blocks), dtype=np.uint32)
    matrices[0] = row = u = np.ascontiguousarray(first_rows.T, dtype=np.uint64)
    for i in range(1, t):
        previous, row = row, u * row[-1]
        row[1:] += previous[:-1]
        row -= row // p * p  # numpy divides by a constant faster than it takes remainders
        matrices[i] = row
    return matrices.transpose(2, 0, 1)


def build(t: int = 128, rounds: int = 3, p: int = 65537) -> Design:
    check_range("t", t, 2, 1024)
    check_range("rounds", rounds, 1, 64)
    field = cubing_field(p)

    def keystream(c: Tracer) -> Word:
        def affine(halves: list[Word], j: int) -> list[Word]:
            with c.linear("affine"):
                left, right = (
                    c.drawn_matrix(f"matrix{j}{side}", t, t) @ x + c.drawn(f"constant{j}{side}", t)
                    for side, x in zip("LR", halves, strict=True)
                )
                both = left + right
                return [both + left, both + right]

        halves = c.key(2 * t).split(2)
        for j in c.rounds(rounds):
            halves = affine(halves, j)
            if j < rounds - 1:
                with c.sbox("feistel"):
                    halves = [x + (x**2).rot(-1) * ([0] + [1] * (t - 1)) for x in halves]
            else:
                with c.sbox("cube"):
                    halves = [x**3 for x in halves]
        return affine(halves, rounds)[0]

    def sampler(blocks: Sequence[Block]) -> Draws:
        vectors = prime_field_draws(blocks, p, t, [True, True, False, False] * (rounds + 1))
        draws = {}
        for j in range(rounds + 1):
            for i, side in enumerate("LR"):
                draws[f"matrix{j}{side}"] = companion_powers(vectors[:, 4 * j + i], p)
                draws[f"constant{j}{side}"] = vectors[:, 4 * j + 2 + i]
        return draws

    return Design(
        field,
        128,
        keystream=keystream,
        sampler=sampler,
        data_limit=64 - math.log2(t),
        about=About(
            source="Pasta, as implemented in IAIK/hybrid-HE-framework; not compared with its paper",
            claim="128 bits" if (t, rounds, p) in ((128, 3, 65537), (32, 4, 65537)) else "",
            choices=("The data limit, 2^64 elements, is our assumption, after Rasta's",),
        ),
    )


pasta = Family(build, "pasta", always_named=("t", "rounds"))
pasta.alias("pasta-3")
pasta.alias("pasta-4", t=32, rounds=4)
