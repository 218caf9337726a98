"""Checks an exported Fasta-family folder, knowing only what its specification says. It uses no part of the project."""

import hashlib
import json
import re
import sys
from pathlib import Path

folder = Path(sys.argv[1])
text = (folder / "specification.md").read_text(encoding="utf-8")


def number(pattern):
    return int(re.search(pattern, text)[1])


b, s, key_words = number(r"b = (\d+) words"), number(r"s = (\d+) bits"), number(r"0 ≤ j < (\d+)")
rounds, width = number(r"Apply A_(\d+)\."), number(r"(\d+) bits, as an integer R")
h = [0, *map(int, re.findall(r"^\| \d+ \| (\d+) \|$", text, re.M))]
triples = [list(map(int, row)) for row in re.findall(r"^\| \d+ \| (\d+) \| (\d+) \| (\d+) \|$", text, re.M)]
base = re.search(r"a\[n\] in base (\d+)", text)


def rot(x, r):
    return x[r % s :] + x[: r % s]


def add(*words):
    return [sum(bits) % 2 for bits in zip(*words, strict=True)]


def affine(w, bits):
    left = int(bits[:width], 2)

    def digits(radix, count):
        nonlocal left
        taken = [left // radix**i % radix for i in range(count)]
        left //= radix**count
        return taken

    if base:
        low, high = digits(int(base[1]), len(h)), digits(int(base[1]), len(h))
        numbers = [x + int(base[1]) * y for x, y in zip(low, high, strict=True)]
    else:
        numbers = digits(len(triples), len(h))
    for n, triple in enumerate(numbers):
        if n:
            w = [w[0], *(rot(w[k], k * h[n] + e) for k, e in enumerate(digits(h[n], b - 1), 1))]
        u = add(*w)
        theta = add(u, *(rot(u, r) for r in triples[triple]))
        w = [add(x, theta) for x in w]
    return [add(w[k], map(int, bits[width + s * k :][:s])) for k in range(b)]


def keystream(key, nonce, t):
    size = width + b * s
    digest = hashlib.shake_128(nonce.to_bytes(16, "big") + t.to_bytes(8, "big")).digest((rounds + 1) * size // 8 + 1)
    stream = "".join(f"{byte:08b}" for byte in digest)
    keys = [list(map(int, key[s * (k % key_words) :][:s])) for k in range(b)]
    w = [rot(keys[k], k // key_words) for k in range(b)]
    for j in range(rounds):
        w = affine(w, stream[j * size :])
        w = [[x[i] ^ x[(i + 2) % s] ^ x[(i + 1) % s] & x[(i + 2) % s] for i in range(s)] for x in w]
    return [bit for x, k in zip(affine(w, stream[rounds * size :]), keys, strict=True) for bit in add(x, k)]


for case in json.loads((folder / "vectors.json").read_text())["cases"]:
    blocks = range(len(case["plaintext"]) // (b * s))
    stream = [bit for t in blocks for bit in keystream(case["key"], int(case["nonce"]), t)]
    print("".join(map(str, add(stream, map(int, case["plaintext"])))) == case["ciphertext"])
