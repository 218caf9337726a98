"""A salt that ties a sampler's draws to the circuit on bits that uses them.

Without one, an author who has seen the draws of some nonce can fit the circuit, or the names of its draws, to make that
nonce weak. With one, every such change draws all values anew, so the author has no better way to find a weak nonce than
an attacker has.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np

from ciphers.model.circuit import Circuit
from ciphers.model.clear import evaluate
from ciphers.sampling.sampler import XofSampler

_SALT_BYTES = 32
_TRIALS = 64  # The salt covers the keystream of so many keys and nonces.


def salted(sampler: XofSampler, circuit: Circuit) -> XofSampler:
    """The sampler with the salt before every seed."""
    salt = _salt(sampler, circuit)
    return replace(sampler, streams=tuple(replace(stream, seed=(salt, *stream.seed)) for stream in sampler.streams))


def _salt(sampler: XofSampler, circuit: Circuit) -> bytes:
    """It hashes what the circuit computes, so that another way to write the same function keeps its keystream.

    The verdict allows a circuit no free terms with which its author could hold these keystreams still.
    The trials may miss rare rejections, so the sampler's rules are hashed too.
    """
    keys = np.unpackbits(np.frombuffer(hashlib.shake_128(b"keys").digest(_TRIALS // 8 * circuit.key.length), np.uint8))
    draws = sampler([(nonce, 0, 0) for nonce in range(_TRIALS)])
    keystream = np.packbits(evaluate(circuit, keys.reshape(_TRIALS, -1), None, draws) == 1)
    rules = [
        (rule.period, [[each and (each.choice, each.options) for each in word] for word in rule.words])
        for rule in sampler.apart
    ]
    return hashlib.shake_256(json.dumps(rules).encode() + keystream.tobytes()).digest(_SALT_BYTES)
