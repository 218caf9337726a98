"""Small sound generators with fixed layers, random changes to them, and real attacks that know nothing of the judge."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ciphers.components.mds import is_mds
from ciphers.model.clear import evaluate
from ciphers.model.linalg import invert, is_invertible, kernel, rank
from ciphers.sampling.draws import Uniform
from ciphers.sampling.sampler import Field, Stream, XofSampler
from explorer import Block, Design, binary_field, concat, prime_field
from tests.analysis.fixed_layers.generators import random_keys, solution

LEVEL = 17  # Each sound generator has 495 or 715 unknowns, which take 2^17.9 or 2^19.0.
CLAIMED = LEVEL - 4  # A pass needs 4 bits to spare.
FIELDS = [prime_field(65537), binary_field(0x1100B), prime_field(257), binary_field(0x11B), prime_field(11)]


@dataclass(frozen=True)
class Step:
    """The key times a diagonal and a constant are added, and the matrix and the non-linear layer follow."""

    key: str | None  # The name of its diagonal, or "plain".
    constant: str | None
    layer: str | None  # "squares", "products" or "powers"
    exponent: int = 2
    matrix: str = "dense"
    scaled: int = 99  # So many elements get the diagonal,
    added: int = 99  # the constant,
    active: int = 99  # and the non-linear layer.


@dataclass(frozen=True)
class Recipe:
    field: object
    n: int
    hidden: int
    steps: tuple[Step, ...]  # The last has no non-linear layer, and adds its key after its matrix.
    seed: int = 0
    shared: tuple[str, ...] = ()  # The draws that all blocks of a nonce share.
    narrow: tuple[str, ...] = ()  # The draws that take only a few values.
    key_length: int = 99

    def matrix(self, j):
        field, n, kind = self.field, self.n, self.steps[j].matrix
        rng, i = np.random.default_rng([self.seed, j]), np.arange(self.n)
        kept = {
            "none": i[:, None] == i,
            "blocks": i[:, None] // 2 == i // 2,
            "triangle": i[:, None] >= i,
            "band": (i[:, None] - i) % n < 2,
        }.get(kind, True)
        while True:
            entries = rng.integers(1, 2 if kind == "none" else field.size, (n, n)) * kept
            matrix = field.array(rng.integers(2, size=(n, n)) if kind == "binary" else entries)
            must_be_mds = kind == "dense" and field.size >= 2**16
            if is_mds(field, matrix) if must_be_mds else is_invertible(field, matrix):
                break
        if kind == "singular":
            matrix[-1] = matrix[0]
        return matrix

    def design(self):
        n, field = self.n, self.field

        def partly(count, changed, x):
            return changed if count >= n else concat([changed[:count], x[count:]])

        def keystream(c):
            drawn, key = cache(c.drawn), c.key(min(n, self.key_length))
            key, x = concat([key] * n)[:n], None
            for j, step in enumerate(self.steps):
                x = x if step.layer else self.matrix(j) @ x
                if step.key:
                    added = key if step.key == "plain" else partly(step.scaled, key * drawn(step.key, n), key)
                    x = added if x is None else x + added
                if step.constant:
                    x = partly(step.added, x + drawn(step.constant, n), x)
                if step.layer:
                    x = self.matrix(j) @ x + list(range(1, n + 1))
                    x = partly(step.active, LAYERS[step.layer](x, step.exponent), x)
            return x[: n - self.hidden]

        keys = {step.key for step in self.steps} - {None, "plain"}
        names = keys | {step.constant for step in self.steps} - {None}
        streams = [
            Stream(
                "shake128",
                (name.encode(), Field("nonce", 8), *([] if name in self.shared else [Field("number", 8)])),
                (Uniform(name, (n,), 2 if name in self.narrow else field.size, 24, name in keys),),
            )
            for name in sorted(names)
        ]
        return Design(field, CLAIMED, keystream=keystream, sampler=XofSampler(tuple(streams)), data_limit=LEVEL)


LAYERS = {
    "squares": lambda x, e: concat([x[:1], x[1:] + (x[:-1] ** e if e > 1 else x[:-1])]),
    "products": lambda x, e: concat([x[:2], x[2:] + x[1:-1] * (x[:-2] ** (e - 1) if e > 2 else x[:-2])]),
    "powers": lambda x, e: x**e if e > 1 else x,
}


def truncated(field, n, hidden, layer, rounds):
    steps = (Step(None if j else "d", f"c{j}", layer) for j in range(rounds))
    return Recipe(field, n, hidden, (*steps, Step(None, None, None)))


SOUND = [
    truncated(FIELDS[0], 4, 3, "squares", 3),
    truncated(FIELDS[1], 8, 4, "products", 2),
    Recipe(FIELDS[0], 4, 0, (Step("d", None, "powers", 3), Step("e", None, "powers", 3), Step("f", None, None))),
]


def _at(change, where=slice(None)):
    """A change to one step, picked at random."""

    def mutate(recipe, rng):
        j = rng.choice(range(len(recipe.steps))[where] or [0])
        steps = list(recipe.steps)
        steps[j] = replace(steps[j], **change(recipe, rng))
        return replace(recipe, steps=tuple(steps))

    return mutate


def _a_draw(recipe, rng):
    return rng.choice([name for step in recipe.steps for name in (step.key, step.constant) if name] or ["d"])


def _with_rounds(recipe, count):
    inner = recipe.steps[:-1]
    return replace(recipe, steps=(*(inner + inner[-1:])[: max(1, count)], recipe.steps[-1]))


FIRST, INNER, LAST, LATER = slice(1), slice(-1), slice(-1, None), slice(1, None)
MUTATIONS = {
    "drop a round": lambda r, rng: _with_rounds(r, len(r.steps) - 2),
    "repeat a round, with its draws": lambda r, rng: _with_rounds(r, len(r.steps)),
    "drop a matrix": _at(lambda r, rng: {"matrix": "none"}),
    "thin a matrix": _at(lambda r, rng: {"matrix": rng.choice(["blocks", "triangle", "band"])}),
    "make a matrix binary": _at(lambda r, rng: {"matrix": "binary"}),
    "make a matrix singular": _at(lambda r, rng: {"matrix": "singular"}),
    "shorten a non-linear layer": _at(lambda r, rng: {"active": rng.randrange(1, r.n)}, INNER),
    "swap a non-linear layer": _at(lambda r, rng: {"layer": rng.choice(list(LAYERS))}, INNER),
    "change an exponent": _at(lambda r, rng: {"exponent": rng.randrange(1, 5)}, INNER),
    "drop a diagonal": _at(lambda r, rng: {"key": "plain"}),
    "shorten a diagonal": _at(lambda r, rng: {"scaled": rng.randrange(1, r.n)}),
    "repeat a diagonal": _at(lambda r, rng: {"key": "d"}, LATER),
    "add a round key": _at(lambda r, rng: {"key": f"g{rng.randrange(99)}"}, LATER),
    "drop a round key": _at(lambda r, rng: {"key": None}, LATER),
    "drop a constant": _at(lambda r, rng: {"constant": None}),
    "add a constant": _at(lambda r, rng: {"constant": f"h{rng.randrange(99)}"}),
    "shorten a constant": _at(lambda r, rng: {"added": rng.randrange(1, r.n)}),
    "repeat a constant": _at(lambda r, rng: {"constant": "c0"}),
    "share a draw": lambda r, rng: replace(r, shared=(*r.shared, _a_draw(r, rng))),
    "narrow a draw": lambda r, rng: replace(r, narrow=(*r.narrow, _a_draw(r, rng))),
    "change the truncation": lambda r, rng: replace(r, hidden=rng.randrange(r.n)),
    "shorten the key": lambda r, rng: replace(r, key_length=rng.randrange(1, r.n)),
    "change the field": lambda r, rng: replace(r, field=rng.choice(FIELDS)),
}


def mutant(rng):
    recipe = replace(rng.choice(SOUND), seed=rng.randrange(2**32))
    ways = rng.sample(sorted(MUTATIONS), rng.choice([1, 1, 2]))
    for way in ways:
        recipe = MUTATIONS[way](recipe, rng)
    return recipe, ways


def real_attack(recipe):
    """The name of an attack that works in less time than the level, if one does."""
    design = recipe.design()
    attacks = (_small_rank, _sums_of_low_degree, _hidden_elements_guessed, _last_powers_removed)
    return next((attack.__name__ for attack in attacks if attack(recipe, design)), None)


def _run(design, keys, numbers):
    values = evaluate(design.core, np.atleast_2d(keys), None, design.draw([Block(7, int(i)) for i in numbers]))
    return np.broadcast_to(values, (max(len(np.atleast_2d(keys)), len(numbers)), values.shape[1]))


def _linearized(design, masks):
    """Whether these sums of outputs span too few functions of the key. At most 2^(LEVEL/2) are affordable."""
    field, affordable = design.domain, math.floor(2 ** (LEVEL / 2))
    keys = random_keys(design, 2 * affordable if field.size < 2**8 else affordable + 40)
    blocks = range((affordable + 40) // len(masks) + 1)
    return rank(field, np.vstack([field.apply(masks, _run(design, keys, [b])).T for b in blocks])) <= affordable


def _small_rank(recipe, design):
    return _linearized(design, np.eye(design.plaintext.length, dtype=recipe.field.dtype))


def _sums_of_low_degree(recipe, design):
    """Sums of outputs whose values on random lines of keys are polynomials of a lower degree than the others'."""
    field, rng = recipe.field, np.random.default_rng(1)
    points, below = field.array(np.arange(min(field.size, 40))), None
    lines = [field.add(a, field.multiply(points[:, None], b)) for a, b in field.random(rng, (12, 2, design.key.length))]
    values = [_run(design, keys, [b]) for b, keys in enumerate(lines)]
    for degree in range(1, len(points) - 2):
        checks = kernel(field, np.array([field.power(points, e) for e in range(degree + 1)]))
        masks = kernel(field, np.vstack([field.apply(checks, each.T).T for each in values]))
        if len(masks) == design.plaintext.length:
            break
        below = masks if len(masks) else below
    return below is not None and _linearized(design, below)


def _hidden_elements_guessed(recipe, design):
    """Tries every hidden part of one block, and undoes the Feistel rounds."""
    field, n, (first, *later) = recipe.field, recipe.n, recipe.steps
    plain = all(step.layer in ("squares", None) and step.active >= n and step.added >= n for step in recipe.steps)
    if not plain or any(step.key for step in later) or field.size**recipe.hidden >= 2**LEVEL:
        return False
    if any(step.matrix == "singular" for step in recipe.steps) or first.key == "plain" or first.scaled < n:
        return False
    key, draws = random_keys(design, 1, 2), design.draw([Block(7, 0)])
    guesses = np.indices((field.size,) * recipe.hidden).reshape(recipe.hidden, field.size**recipe.hidden).T
    x = np.hstack([_run(design, key, [0]).repeat(len(guesses), 0), field.array(guesses)])
    for j, step in reversed(list(enumerate(recipe.steps))):
        back = invert(field, recipe.matrix(j))
        if step.layer:
            for i in range(1, n):
                x[:, i] = field.subtract(x[:, i], field.power(x[:, i - 1], step.exponent))
            x = field.apply(back, field.subtract(x, field.array(np.arange(1, n + 1))))
        x = field.subtract(x, draws[step.constant]) if step.constant else x
        x = x if step.layer else field.apply(back, x)
    found = field.multiply(x, field.inverse(draws[first.key]))[:, : design.key.length]
    return bool((found == key).all(axis=1).any())


def _last_powers_removed(recipe, design):
    """Two blocks that agree behind the last matrix give an equation without the last powers."""
    field, last = recipe.field, recipe.steps[-2]
    if last.layer != "powers" or recipe.hidden or recipe.steps[-1].matrix == "singular" or len(recipe.steps) < 3:
        return False
    if math.gcd(last.exponent, field.size - 1) > 1 or last.active < recipe.n:
        return False
    back, root = invert(field, recipe.matrix(len(recipe.steps) - 1)), pow(last.exponent, -1, field.size - 1)
    key, keys, seen, rows = random_keys(design, 1, 2), random_keys(design, 300), {}, []
    plain = recipe.steps[-1].key == "plain" and design.key.length == recipe.n
    for (b, i), value in np.ndenumerate(field.apply(back, _run(design, key, range(2500)))):
        if (other := seen.setdefault((i, value), b)) != b and len(rows) < 200:
            sides = (field.subtract(_run(design, keys, [each]), keys * plain) for each in (b, other))
            rows.append(field.subtract(*(field.power(field.apply(back, side)[:, i], root) for side in sides)))
    if not rows or rank(field, np.array(rows)) > len(rows) - 20:
        return False
    multiples = field.multiply(field.array(np.arange(field.size))[:, None], solution(field, rows, keys))
    return bool((multiples == key).all(axis=1).any())  # The key zero solves them too, which leaves a factor open.
