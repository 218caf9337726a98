"""A GHASH-style integrity tag over GF(2^8), computed by the server on data that it received under Yu2X-8.

The first word of each block is the hash key H, and the tag is Σ x_i·H^i over the other fifteen. The server learns
neither. Pass --full for all 12 rounds at 128-bit security.
"""

import sys

import numpy as np

import explorer


def tag(block):
    h, *words = block
    return explorer.total(word * h**i for i, word in enumerate(words, 1))


def times(a, b):
    """A product in the field of AES, for checking the result."""
    product = 0
    for bit in range(7, -1, -1):
        product = (product << 1) ^ (0x11B if product & 0x80 else 0) ^ (a if b >> bit & 1 else 0)
    return product


def horner(block):
    value = 0
    for word in reversed(block[1:]):
        value = times(value ^ word, block[0])
    return value


setting = {"design": "yu2x-8"} if "--full" in sys.argv else {"design": "yu2x-8:rounds=2", "m": 255, "insecure": True}
blocks = np.random.default_rng(1).integers(256, size=(16, 16))
tags = []
record = explorer.evaluate(**setting, message=blocks, compute=tag, on_result=tags.extend)
right = [int(row[0]) for row in tags] == [horner(block) for block in blocks.tolist()]
print(f"{len(tags)} tags at m = {record['m']} in {record['eval_seconds']:.2f} s; they match: {right}")
sys.exit(0 if right else 1)
