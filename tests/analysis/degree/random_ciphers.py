"""Seeded random ciphers that are small enough to tabulate, with their marks right, partial, wrong or absent.

A cipher is a list of steps for each round. The steps are drawn before the marks, so one seed gives one function under
all four kinds of marks. Round keys are independent: the key is one block for each key addition.
"""

import math
import random
from contextlib import nullcontext

import numpy as np

from ciphers.components.nonlinear import bits_of, chi, lookup
from ciphers.design import Design, each_block
from ciphers.family import Family
from ciphers.model.domain import GF2, binary_field, prime_field
from ciphers.model.linalg import is_invertible
from ciphers.model.trace import concat, interleave

MARKS = ("right", "partial", "wrong", "absent")
FIELDS = (GF2, GF2, GF2, binary_field(0b1011), binary_field(0b10011), *map(prime_field, (3, 5, 11, 29)))


def _tables(draw, n, odd):
    width = draw.choice([w for w in (3, 4) if w <= n])
    covered = width * draw.choice([n // width, draw.randint(1, n // width)])
    table = draw.choices(range(2**width), k=2**width) if odd else draw.sample(range(2**width), 2**width)
    table[0] |= 2 ** (width - 1) * odd  # so that there are `width` output bits

    def step(x, key):
        y = interleave(lookup(table, x[:covered].deal(width)))
        return concat([y, x[covered:]]) if covered < n else y

    return step


def _nonlinear(draw, field, n, odd):
    """With `odd`, the step may be no bijection, or hold a key addition."""
    half, a, b = n // 2, draw.randrange(n), draw.randrange(n)
    exponents = [e for e in range(2, 8) if odd or math.gcd(e, field.size - 1) == 1]
    exponent = draw.choice(exponents)

    def feistel(x, key):
        left, right = x[:half], x[half : 2 * half]
        return concat([right + left.rot(a) * left.rot(b + 1), left, *([x[2 * half :]] if n % 2 else [])])

    steps = [feistel] * (n > 1)
    if field.size == 2:
        steps += [_tables(draw, n, odd)] * 2 + [lambda x, key: chi(x)] * (n % 2 or odd)
        steps += [lambda x, key: chi(chi(x) + key())] * odd
    else:
        steps += [lambda x, key: x**exponent] * 2 + [lambda x, key: x.inverse()]
    if n > 2:
        steps.append(lambda x, key: concat([x[1:], x[0] + x[1] * x[2]]))
    if odd:
        steps.append(lambda x, key: x + x.rot(a) * x.rot(b) * key())
    return draw.choice(steps)


def _linear(draw, field, n, odd):
    """With `odd`, the step may be singular, or depend on the key."""
    rng, order, a = np.random.default_rng(draw.getrandbits(32)), draw.sample(range(n), n), draw.randrange(n)
    while not is_invertible(field, matrix := field.random(rng, (n, n))) and not odd:
        pass
    constant = field.random(rng, n)
    steps = [lambda x, key: matrix @ x, lambda x, key: x[order], lambda x, key: x.rot(a) + constant]
    if n > 1:
        steps.append(lambda x, key: concat([x[1:] + x[:-1], x[0]]))
    if field.modulus:
        steps.append(lambda x, key: matrix @ x.frobenius(1))
    if odd:
        steps += [lambda x, key: x + x.rot(a) + x.rot(1), lambda x, key: x + x.rot(a) * key()]
    return draw.choice(steps)


def random_cipher(seed, marks=None, *, field=None, most_bits=10, plain=False, kind="block"):
    """A block cipher on at most `most_bits` bits, in a family with the parameter `rounds`.

    Each round of a `plain` one is a bijective non-linear step, an invertible linear one and a key addition. So
    `variant(rounds=1, first=i)` under the zero key is its round i, counted from 0. Others may also have several steps
    a round, steps outside the rounds or that are no bijections, and the input added to a later state.

    The other kinds run the same steps: "keyless" with constants for keys, "iv" as a keystream from the nonce's bits,
    and "drawn" as a keystream from a key of one block, with a drawn rotation or matrix in each round.
    """
    draw = random.Random(seed)
    field = GF2 if kind == "iv" else field or draw.choice(FIELDS)
    widest = int(most_bits / math.log2(field.size))
    n, count = draw.randint(min(widest, 4 if field.size == 2 else 1), widest), draw.randint(1, 4)
    marks = marks or MARKS[seed % len(MARKS)]

    def steps(names):
        makers = {"sbox": _nonlinear, "linear": _linear}
        return [(name, makers[name](draw, field, n, not plain and draw.random() < 0.2)) for name in names]

    def round_():
        extra = [] if plain else draw.choice([[], [], ["sbox"], ["linear"], ["sbox", "linear"]])
        return steps(["sbox", "linear", *extra])

    body = [round_() for _ in range(count)]
    before, after = (steps([] if plain else draw.choice([[], [], [], ["sbox"], ["linear"]])) for _ in range(2))
    fed_forward = None if plain or draw.random() < 0.85 else draw.randrange(count)

    def build(rounds=count, first=0):
        def encrypt(c):
            marking, words = random.Random(seed), 6 * rounds + 3
            if kind == "drawn":
                data = c.key(n)
                keys = (data.rot(i) + c.drawn(f"constant{i}", n) for i in range(1, words + 1))
            else:
                data = c.drawn("iv", n) if kind == "iv" else c.data(n)
                fixed = field.random(np.random.default_rng(seed), n * words)
                keys = iter((c.constant(fixed) if kind == "keyless" else c.key(n * words)).split(words))

            def mark(name):
                if marks == "wrong":
                    name = marking.choice(["sbox", "linear", None])
                elif marks == "absent" or (marks == "partial" and marking.random() < 0.5):
                    name = None
                return getattr(c, name)() if name else nullcontext()

            def run(x, steps):
                while steps:
                    together = marking.randint(1, 2) if marks == "wrong" else 1
                    with mark(steps[0][0]):
                        for _, step in steps[:together]:
                            x = step(x, lambda: next(keys))
                    steps = steps[together:]
                return x

            x = run(data + next(keys), before)
            for i in c.rounds(rounds):
                if kind == "drawn":
                    turn, matrix = c.choice(f"turn{i}", range(0, n, 2)), c.drawn_matrix(f"matrix{i}", n, n)
                    x = run(x, [("linear", lambda x, key, a=turn, m=matrix: x.rot(a) if seed % 3 else m @ x)])
                x = run(x, body[(first + i) % count]) + next(keys)
                if i == fed_forward:
                    x = x + data
            return run(x, after)

        security = max(1, int(n * math.log2(field.size)))
        if kind == "iv":
            sampler = each_block(lambda block: {"iv": bits_of(block.nonce, n)})
            return Design(field, security, keystream=encrypt, sampler=sampler, nonce_bits=n)
        return Design(field, security, **{"keystream" if kind == "drawn" else "encrypt": encrypt})

    return Family(build, f"random-{seed}-{marks}")()


def all_blocks(field, length):
    """Every block. Element 0 is the least significant digit of a row's number."""
    return (np.arange(field.size**length)[:, None] // field.size ** np.arange(length) % field.size).astype(field.dtype)
