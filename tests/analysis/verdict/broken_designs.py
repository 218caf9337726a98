"""Small sound ciphers, and the mistakes that break them.

A mistake takes a recipe and a random generator, which picks the place, and returns the changed recipe.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ciphers.components.mixers import Layer
from ciphers.components.nonlinear import square_feistel
from ciphers.library import lowmc, yux
from ciphers.model.domain import Domain
from explorer import GF2, Block, Design, chi, concat, prime_field, total


def drawn_dense(c, x, j):
    return c.drawn_matrix(f"matrix{j}", len(x), len(x)) @ x + c.drawn(f"constant{j}", len(x))


def drawn_rotations(c, x, j):
    return concat(Layer(23, 5, taps=3, extra_mixers=4).apply(c, x.split(5), j))


@dataclass(frozen=True)
class Stream:
    """Like Rasta: S-boxes between drawn affine layers, and the key added at the end."""

    field: Domain
    width: int
    rounds: int
    security: int
    affine: Callable
    sbox: Callable
    load: Callable = lambda key: key
    output: Callable = lambda x, key: x + key
    sampler: Callable | None = None  # from the sound sampler and the blocks to the draws

    def design(self):
        def keystream(c):
            key = c.key(self.width)
            x = self.load(key)
            for j in c.rounds(self.rounds):
                x = self.sbox(self.affine(c, x, j), j)
            return self.output(self.affine(c, x, self.rounds), key)

        design = Design(self.field, self.security, keystream=keystream, data_limit=self.security / 2)
        return replace(design, sampler=lambda blocks: self.sampler(design.draw, blocks)) if self.sampler else design


DENSE = Stream(GF2, 105, 5, 24, drawn_dense, lambda x, j: chi(x))
PRIME = Stream(prime_field(257), 8, 6, 24, drawn_dense, lambda x, j: x**3)
ROTATIONS = Stream(GF2, 115, 4, 16, drawn_rotations, lambda x, j: concat(map(chi, x.split(5))))


def few_bits(field):
    """How many elements hold about 8 bits."""
    return max(1, 8 // field.bits)


def narrowed(x, rng):
    """A linear image of x that holds about 8 bits, although each element of it reads most of x."""
    field, rank = x.domain, few_bits(x.domain)
    left, right = (rng.integers(field.p, size=shape) for shape in ((len(x), rank), (rank, len(x))))
    left[:, 0] = 1  # no row is zero
    return (left @ right % field.p) @ x


def seeded(change, rng):
    """The change of a word, made in the same way each time that the design is traced."""
    seed = rng.integers(2**32)
    return lambda x: change(x, np.random.default_rng(seed))


def after_layer(recipe, place, change):
    """A drawn constant follows, so that the changed state still varies with the nonce."""

    def affine(c, x, j):
        x = recipe.affine(c, x, j)
        return change(x) + c.drawn("afterwards", len(x)) if j == place else x

    return replace(recipe, affine=affine)


def lossy_key_loading(recipe, rng):
    return replace(recipe, load=seeded(narrowed, rng))


def short_key_repeated(recipe, rng):
    used = rng.choice(recipe.width, few_bits(recipe.field), replace=False)
    return replace(recipe, load=lambda key: key[np.resize(used, recipe.width)])


def layer_of_low_rank(recipe, rng):
    return after_layer(recipe, rng.integers(1, recipe.rounds), seeded(narrowed, rng))


def first_layer_of_low_rank(recipe, rng):
    return after_layer(recipe, 0, seeded(narrowed, rng))


def state_mostly_masked_off(recipe, rng):
    mask = rng.permutation(recipe.width) < few_bits(recipe.field)
    return after_layer(recipe, rng.integers(recipe.rounds), lambda x: x * mask.astype(int))


def last_layer_repeats_a_row(recipe, rng):
    rows, (lost, doubled) = np.arange(recipe.width), rng.choice(recipe.width, 2, replace=False)
    rows[lost] = doubled
    return replace(recipe, output=lambda x, key: x[rows] + key)


def lossy_sbox(recipe, rng):
    """An AND of 16 bits, or a power that takes 5 values."""
    place = rng.integers(recipe.rounds)

    def sbox(x, j):
        if j != place:
            return recipe.sbox(x, j)
        if recipe.field != GF2:
            return x**64
        for step in (1, 2, 4, 8):
            x = x * x.rot(step)
        return x

    return replace(recipe, sbox=sbox)


def linear_sboxes(recipe, rng):
    """A sum where a product was meant."""
    step = int(rng.integers(1, 4))
    return replace(recipe, sbox=lambda x, j: x + x.rot(step) + x.rot(2 * step))


def one_sbox_layer(recipe, rng):
    place = rng.integers(recipe.rounds)
    return replace(recipe, sbox=lambda x, j: recipe.sbox(x, j) if j == place else x)


def no_feed_forward(recipe, rng):
    return replace(recipe, output=lambda x, key: x)


def feed_forward_cancels(recipe, rng):
    turn = int(rng.integers(1, recipe.width))
    return replace(recipe, output=lambda x, key: x + key - key.rot(turn).rot(-turn))


def key_element_in_the_output(recipe, rng):
    place = int(rng.integers(recipe.width))
    return replace(recipe, output=lambda x, key: concat([x + key, key[place]]))


def state_element_in_the_output(recipe, rng):
    place = int(rng.integers(recipe.width))
    return replace(recipe, output=lambda x, key: concat([x + key, x[place]]))


def checksum_in_the_output(recipe, rng):
    return replace(recipe, output=lambda x, key: concat([x + key, total(x + key)]))


def output_multiplied(recipe, rng):
    """Each element by a neighbour, which favours zero."""
    step = int(rng.integers(1, recipe.width))
    return replace(recipe, output=lambda x, key: (x + key) * (x + key).rot(step))


def words_never_mix(recipe, rng):
    """Each word, of 7 bits or one element, is a cipher of its own."""
    count = recipe.width // (7 if recipe.field == GF2 else 1)

    def affine(c, x, j):
        return concat(drawn_dense(c, word, f"{j}.{i}") for i, word in enumerate(x.split(count)))

    return replace(recipe, affine=affine, sbox=lambda x, j: concat(recipe.sbox(word, j) for word in x.split(count)))


def no_linear_layers(recipe, rng):
    return replace(recipe, affine=lambda c, x, j: x + c.drawn(f"constant{j}", len(x)))


def seeded_by(recipe, seed):
    return replace(recipe, sampler=lambda draw, blocks: draw([Block(*seed(b.nonce, b.number)) for b in blocks]))


def sampler_ignores_the_block_number(recipe, rng):
    return seeded_by(recipe, lambda nonce, number: (nonce, 0))


def sampler_ignores_the_nonce(recipe, rng):
    return seeded_by(recipe, lambda nonce, number: (0, number))


def sampler_adds_nonce_and_number(recipe, rng):
    return seeded_by(recipe, lambda nonce, number: ((nonce + number) % 2**64, 0))


def sampler_cuts_the_nonce(recipe, rng):
    bits = int(rng.integers(8, 33))
    return seeded_by(recipe, lambda nonce, number: (nonce % 2**bits, number))


def nonce_reaches_the_last_constant_only(recipe, rng):
    def sampler(draw, blocks):
        last = f"constant{recipe.rounds}"
        return {**draw([Block(0, block.number) for block in blocks]), last: draw(blocks)[last]}

    return replace(recipe, sampler=sampler)


def sampler_repeats_rows(recipe, rng):
    """One dense matrix is filled from a stream that soon starts again."""
    name, rows = f"matrix{rng.integers(recipe.rounds)}", np.arange(recipe.width) % few_bits(recipe.field)
    return replace(recipe, sampler=lambda draw, blocks: {**draw(blocks), name: draw(blocks)[name][:, rows]})


def sampler_gives_identities(recipe, rng):
    def sampler(draw, blocks):
        ones = np.tile(np.eye(recipe.width, dtype=recipe.field.dtype), (len(blocks), 1, 1))
        return {**draw(blocks), **{f"matrix{j}": ones for j in range(recipe.rounds + 1)}}

    return replace(recipe, sampler=sampler)


def only_rotations(words, word=329, rounds=6):
    """Like Fasta without its mixers: each word is rotated by a drawn amount, and nothing else diffuses."""

    def affine(c, x, j):
        return concat(
            each.rot(c.choice(f"turn{j}.{i}", range(word))) + c.drawn(f"constant{j}.{i}", word)
            for i, each in enumerate(x.split(words))
        )

    return Stream(GF2, words * word, rounds, 128, affine, lambda x, j: concat(map(chi, x.split(words)))).design()


def one_key_element():
    """The keystream is a polynomial of degree 3^8 in one unknown of 33 bits."""
    return replace(PRIME, field=prime_field(8088322049), width=1, rounds=8).design()


def one_high_power():
    """Two rounds of Feistel squares, beside one element of degree 63."""
    return Stream(prime_field(65537), 16, 2, 32, drawn_dense, high_power_and_squares).design()


def high_power_and_squares(x, j):
    return concat([x[0] ** 63, square_feistel(x[1:])])


def lowmc_like(load=lambda key: key, matrix=None):
    """64 bits, with 10 S-boxes in each of 16 rounds."""
    matrices, constants, key_matrices = lowmc.constants(64, 64, 16)

    def encrypt(c):
        key = c.key(64)
        with c.key_schedule():
            key = load(key)
            keys = [each @ key for each in key_matrices]
        x = c.data(64) + keys[0]
        for i in c.rounds(16):
            with c.sbox():
                x = lowmc.sbox_layer(x, 10)
            with c.linear():
                x = (matrices[i] if matrix is None else matrix) @ x
            x = x + constants[i] + keys[i + 1]
        return x

    return Design(GF2, 32, encrypt=encrypt, data_limit=32)


def yux_like(schedule=yux.paper_schedule):
    return yux.yux(prime_field(257), 14, schedule, 32)
