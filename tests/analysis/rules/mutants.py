"""Small sound generators on bits whose blocks share their linear layers, and random mistakes in them.

A mutation takes a recipe and a seeded source of randomness, and returns the changed recipe.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ciphers.components.mixers import Layer
from ciphers.sampling.draws import Counter
from ciphers.sampling.sampler import DefaultSampler, Field, XofSampler
from explorer import GF2, Design, chi, concat

S, B = 23, 5
STATE = S * B


@lru_cache(maxsize=16)
def drawn_once(c, name, length):
    """A word is declared once, however many rounds use it."""
    return c.drawn(name, length)


@dataclass(frozen=True)
class Round:
    """An affine layer, and χ after it. The last round of a recipe has no χ."""

    linear: int | None  # The number under which its linear part is drawn.
    constant: int | None
    mixed_words: int = B
    constant_bits: int = STATE
    spread: bool = False  # Whether a short constant is repeated over the state, and not padded with zeros.
    chi_words: int = B


@dataclass(frozen=True)
class Recipe:
    dense: bool
    rounds: tuple[Round, ...] = tuple(Round(j, j) for j in range(6))
    batch: int = 64
    fixed: bool = False  # Whether the linear layers are drawn once for all nonces.
    shared: frozenset[str] = frozenset()  # The constants that are drawn once for a batch.
    counted: bool = False  # Whether the first constant is a counter.
    key_words: int = B
    feeds_forward: bool = True

    def affine(self, c, x, step):
        if step.linear is not None:
            mixed = x[: step.mixed_words * S]
            if self.dense:
                mixed = c.drawn_matrix(f"matrix{step.linear}.{len(mixed)}", len(mixed), len(mixed)) @ mixed
            else:
                layer = Layer(S, step.mixed_words, taps=3, extra_mixers=4)
                mixed = concat(layer.mix(c, mixed.split(step.mixed_words), f"{step.linear}.{step.mixed_words}"))
            x = concat([mixed, x[len(mixed) :]]) if len(mixed) < STATE else mixed
        if step.constant is None:
            return x
        constant = drawn_once(c, f"constant{step.constant}.{step.constant_bits}", step.constant_bits)
        if step.spread or step.constant_bits == STATE:
            return x + constant[np.arange(STATE) % step.constant_bits]
        return concat([x[: len(constant)] + constant, x[len(constant) :]])

    def through(self, c, x, steps):
        for step in steps:
            words = self.affine(c, x, step).split(B)
            x = concat(chi(word) if k < step.chi_words else word for k, word in enumerate(words))
        return x

    def design(self):
        def keystream(c):
            key = c.key(self.key_words * S)[np.arange(STATE) % (self.key_words * S)]
            x = self.affine(c, self.through(c, key, self.rounds[:-1]), self.rounds[-1])
            return x + key if self.feeds_forward else x

        return self._sampled(keystream)

    def part(self, steps):
        """Some of its rounds alone, on a state that stands as the key."""
        return self._sampled(lambda c: self.through(c, c.key(STATE), steps))

    def _sampled(self, keystream):
        sampler = DefaultSampler(whole_bytes=False, batch=self.batch)
        design = Design(GF2, 16, keystream=keystream, data_limit=40, default_sampler=sampler)
        if not (self.counted or self.fixed or self.shared):
            return design
        streams, counters = [], []
        for stream in sampler.of(design.drawn, 64).streams:
            (draw,) = stream.draws
            name = draw.name.split(".")[0]
            if self.counted and name == "constant0":
                counters.append(Counter(draw.name, draw.count))
            elif self.fixed and stream.is_shared:
                streams.append(replace(stream, seed=stream.seed[1:]))
            elif name in self.shared:
                streams.append(replace(stream, seed=(Field("nonce", 8), bytes(8), draw.name.encode())))
            else:
                streams.append(stream)
        return replace(design, sampler=XofSampler(tuple(streams), tuple(counters)))

    def changed(self, places, **changes):
        steps = (replace(step, **changes) if j in places else step for j, step in enumerate(self.rounds))
        return replace(self, rounds=tuple(steps))

    def some(self, rng):
        """One round with χ, or the first, or all but a few."""
        places = range(len(self.rounds) - 1)
        return rng.choice([[rng.choice(places)], [0], rng.sample(places, len(places) - rng.randrange(2))])


BASES = {"rotations": Recipe(dense=False), "dense": Recipe(dense=True)}


def drop_a_round(recipe, rng):
    place = rng.randrange(len(recipe.rounds) - 1)
    return replace(recipe, rounds=recipe.rounds[:place] + recipe.rounds[place + 1 :])


def drop_linear_layers(recipe, rng):
    return recipe.changed(recipe.some(rng), linear=None)


def drop_the_inner_linear_layers(recipe, rng):
    return recipe.changed(range(1, len(recipe.rounds) - 1), linear=None)


def shorten_linear_layers(recipe, rng):
    return recipe.changed(recipe.some(rng), mixed_words=rng.choice([2, 4]))


def repeat_a_linear_layer(recipe, rng):
    return recipe.changed(recipe.some(rng), linear=1)


def drop_nonlinear_layers(recipe, rng):
    return recipe.changed(recipe.some(rng), chi_words=0)


def shorten_nonlinear_layers(recipe, rng):
    return recipe.changed(recipe.some(rng), chi_words=rng.randrange(1, B))


def drop_constants(recipe, rng):
    return recipe.changed(recipe.some(rng), constant=None)


def shorten_constants(recipe, rng):
    return recipe.changed(recipe.some(rng), constant_bits=rng.choice([1, 4, S, STATE - 1]))


def repeat_a_constant_over_the_state(recipe, rng):
    return recipe.changed(recipe.some(rng), constant_bits=rng.choice([2, 5, S]), spread=True)


def repeat_a_constant_in_other_rounds(recipe, rng):
    return recipe.changed(recipe.some(rng), constant=1)


def share_constants(recipe, rng):
    return replace(recipe, shared=frozenset(f"constant{j}" for j in recipe.some(rng)))


def count_in_the_first_constant(recipe, rng):
    later = frozenset(f"constant{j}" for j in range(1, 6) if rng.random() < 0.7)
    return replace(recipe, counted=True, shared=later)


def enlarge_the_batch(recipe, rng):
    return replace(recipe, batch=2 ** rng.choice([7, 8, 10, 12, 20, 32]))


def fix_the_linear_layers(recipe, rng):
    return replace(recipe, fixed=True)


def shorten_the_key(recipe, rng):
    return replace(recipe, key_words=rng.randrange(1, B))


def drop_the_feed_forward(recipe, rng):
    return replace(recipe, feeds_forward=False)


MUTATIONS = [
    drop_a_round,
    drop_linear_layers,
    drop_the_inner_linear_layers,
    shorten_linear_layers,
    repeat_a_linear_layer,
    drop_nonlinear_layers,
    shorten_nonlinear_layers,
    drop_constants,
    shorten_constants,
    repeat_a_constant_over_the_state,
    repeat_a_constant_in_other_rounds,
    share_constants,
    count_in_the_first_constant,
    enlarge_the_batch,
    fix_the_linear_layers,
    shorten_the_key,
    drop_the_feed_forward,
]
