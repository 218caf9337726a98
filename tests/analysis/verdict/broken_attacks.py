"""Attacks on real keystream and ciphertext, which share no code with the analysis. Each says whether it succeeded.

The attacker may run the design under keys of their own. The secret key only encrypts, and checks the answer.
"""

import itertools

import numpy as np
from flint import nmod_mat, nmod_poly

from ciphers.model.clear import evaluate
from ciphers.model.linalg import invert
from explorer import GF2, Block

BLOCKS = [Block(7, number) for number in range(40)]


def random_keys(design, count, seed=1):
    return design.domain.random(np.random.default_rng(seed), (count, design.key.length))


def secret(design):
    return random_keys(design, 1, seed=2024)


def keystream(design, keys, *blocks):
    """A row for each key, or for each block."""
    return evaluate(design.core, keys, None, design.draw(blocks))


def all_words(field, length, padded_to):
    words = field.array(list(itertools.product(range(field.size), repeat=length)))
    return np.pad(words, ((0, 0), (0, padded_to - length)))


def kernel(field, matrix):
    """Its columns span the vectors that the matrix sends to zero."""
    basis, count = nmod_mat(matrix.tolist(), field.p).nullspace()
    return np.array([[int(entry) for entry in row[:count]] for row in basis.tolist()], np.int64)


def key_from_a_bottleneck(design):
    """If the state takes few values, some other key reaches the secret's, and the feed-forward is left bare."""
    field, key, guesses = design.domain, secret(design), random_keys(design, 2048)
    states = field.subtract(keystream(design, guesses, BLOCKS[0]), guesses)
    candidates = field.subtract(keystream(design, key, BLOCKS[0]), states)
    fits = (keystream(design, candidates, BLOCKS[1]) == keystream(design, key, BLOCKS[1])).all(axis=1)
    return fits.any() and (candidates[fits] == key).all()


def states_collide(design):
    """A state of 64 bits or more should not repeat under 2^11 keys."""
    keys = random_keys(design, 2048)
    return len(np.unique(design.domain.subtract(keystream(design, keys, BLOCKS[0]), keys), axis=0)) < len(keys) - 4


def key_by_linearization(design):
    """With under 200 monomials, the combination of 200 keystreams that gives the secret's also gives its key."""
    field, keys = design.domain, np.vstack([random_keys(design, 200), secret(design)])
    blocks = BLOCKS[: 1 + 256 // design.plaintext.length]
    streams = np.hstack([np.ones_like(keys[:, :1]), *(keystream(design, keys, block) for block in blocks)])
    return combines_to_the_secret(field, streams, keys)


def combines_to_the_secret(field, rows, keys):
    """Whether the combination of the other rows that gives the last one also gives the last key."""
    for weights in kernel(field, rows.T).T:
        if weights[-1]:
            found = weights[:-1] @ keys[:-1].astype(np.int64) * pow(-int(weights[-1]), -1, field.p) % field.p
            return (found == keys[-1]).all()
    return False


def key_by_eliminating_the_high_power(design):
    """Two inputs of the last layer follow from the keystream, and one sum of them is quadratic in the key."""
    field, keys = design.domain, np.vstack([random_keys(design, 200), secret(design)])
    p, k, columns = field.p, keys.astype(np.int64), [np.ones(len(keys), np.int64)]
    for block in (Block(7, number) for number in range(170)):
        draws = {name: value[0].astype(np.int64) for name, value in design.draw([block]).items()}
        x = (k @ draws["matrix0"].T + draws["constant0"]) % p
        x[:, 2:] = (x[:, 2:] + x[:, 1:-1] ** 2) % p
        forward = (x[:, 1:] @ draws["matrix1"][1:3, 1:].T + draws["constant1"][1:3]) % p
        seen = keystream(design, keys[-1:], block).astype(np.int64)
        y = (seen - k - draws["constant2"]) @ invert(field, draws["matrix2"]).astype(np.int64).T % p
        first, second = draws["matrix1"][1:3, 0]
        columns.append((second * (y[:, 1] - forward[:, 0]) - first * (y[:, 2] - y[:, 1] ** 2 - forward[:, 1])) % p)
    rows = np.array(columns).T
    rows[-1, 1:] = 0  # all that is used of the secret: it solves the equations
    return combines_to_the_secret(field, rows, keys)


def affine_relation(design):
    """A relation between key and keystream, learnt in one block under other keys, holds in others for the secret."""

    def rows(keys, *blocks):
        stream = keystream(design, keys, *blocks)
        return np.hstack([np.ones_like(stream[:, :1]), np.broadcast_to(keys, (len(stream), keys.shape[1])), stream])

    relations = kernel(design.domain, rows(random_keys(design, 2 * design.key.length + 64), BLOCKS[0]))
    return relations.size and not (rows(secret(design), *BLOCKS).astype(np.int64) @ relations % design.domain.p).any()


def too_many_zeros(design):
    stream = keystream(design, secret(design), *(Block(nonce, 0) for nonce in range(12 * design.domain.bits**2)))
    usual = stream.size / design.domain.size
    return np.count_nonzero(stream == 0) > usual + 6 * usual**0.5


def key_by_undoing_the_rounds(design):
    """For χ or cubes between dense layers."""
    field, key, draws = design.domain, secret(design), design.draw(BLOCKS[:1])
    x = keystream(design, key, BLOCKS[0])
    for j in reversed(range(design.rounds + 1)):
        x = y = field.apply(invert(field, draws[f"matrix{j}"][0]), field.subtract(x, draws[f"constant{j}"]))
        if j and field == GF2:
            for _ in range(x.size):
                x = y ^ (1 ^ np.roll(x, -1)) & np.roll(x, -2)
        elif j:
            x = field.power(y, pow(3, -1, field.p - 1))
    return (x == key).all()


def key_by_a_common_divisor(design):
    """For cubes of one element. With degree d it takes about d·log²d operations, where linearization takes d²."""
    key, unknown, equations = secret(design), nmod_poly([0, 1], design.domain.p), []
    for block in BLOCKS[:2]:
        x, draws = unknown, {name: int(value.item()) for name, value in design.draw([block]).items()}
        for j in range(design.rounds + 1):
            x = draws[f"matrix{j}"] * (x**3 if j else x) + draws[f"constant{j}"]
        equations.append(x + unknown - int(keystream(design, key, block).item()))
    return equations[0].gcd(equations[1]) == unknown - int(key.item())


def key_elements_by_search(design, model, guesses, place, blocks):
    """How many of the guessed elements one place of the keystream pins to their true values; 0 if any is wrong."""
    key, guessed = secret(design)[0], np.flatnonzero(guesses.any(axis=0))
    for block in blocks:
        guesses = guesses[keystream(model, guesses, block)[:, place] == keystream(design, key[None], block)[0, place]]
        if not len(guesses):
            return 0
    pinned = guessed[(guesses == guesses[0]).all(axis=0)[guessed]]
    return len(pinned) if (guesses[0, pinned] == key[pinned]).all() else 0


def start_of_the_key_by_search(design):
    """On the guess that the first element of a block reads the first 11 bits of the key, or its first element."""
    guesses = all_words(design.domain, 11 if design.domain == GF2 else 1, design.key.length)
    return key_elements_by_search(design, design, guesses, 0, BLOCKS) > 0


def one_block_predicts_another(design):
    """Their difference is the same under every key."""
    keys = np.vstack([random_keys(design, 1), secret(design)])
    blocks = [Block(7, 0), Block(7, 1), Block(8, 0), Block(7 + 2**32, 0)]
    pairs = itertools.combinations([keystream(design, keys, block) for block in blocks], 2)
    return any(np.array_equal(*design.domain.subtract(first, second)) for first, second in pairs)


def encrypt(design, keys, plaintexts):
    return evaluate(design.core, keys, plaintexts)


def plaintexts(design, count):
    return design.domain.random(np.random.default_rng(3), (count, design.plaintext.length))


def equivalent_key_by_search(design):
    """One of 2^11 keys fits a known pair, and then encrypts other texts as the secret does."""
    texts, guesses = plaintexts(design, 8), random_keys(design, 2048)
    wanted = encrypt(design, secret(design), texts)
    fitting = guesses[(encrypt(design, guesses, texts[:1]) == wanted[0]).all(axis=1)]
    return len(fitting) and (encrypt(design, fitting[:1], texts) == wanted).all()


def key_from_one_pair(design):
    """Decrypt under the zero key, and subtract the plaintext."""
    key, text = secret(design), plaintexts(design, 1)
    whitened = evaluate(design.decryption, np.zeros_like(key), encrypt(design, key, text))
    return (design.domain.subtract(whitened, text) == key).all()


def certain_differential(design):
    """A difference in the last two bits always gives the same difference."""
    key, texts = secret(design), plaintexts(design, 64)
    others = texts.copy()
    others[:, -2:] ^= 1
    return len(np.unique(encrypt(design, key, texts) ^ encrypt(design, key, others), axis=0)) == 1
