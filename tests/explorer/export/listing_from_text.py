"""Checks an exported folder by running the programs that it lists. It uses no part of the project."""

import json
import re
import shlex
import sys
from functools import reduce
from pathlib import Path

folder = Path(sys.argv[1])
text = (folder / "specification.md").read_text(encoding="utf-8")
blocks_of_text = dict(re.findall(r"^##+ (\w+)\n[^#]*?```\n(.*?)\n```", text, re.M | re.S))
moduli = dict(re.findall(r"^\| `(D\d+)` .*? modulo (\w+)", text, re.M))


class Ring:
    def __init__(self, modulus):
        self.binary, self.modulus = modulus.startswith("0x"), int(modulus, 0)

    def add(self, a, b):
        return a ^ b if self.binary else (a + b) % self.modulus

    def subtract(self, a, b):
        return self.add(a, b if self.binary else -b)

    def multiply(self, a, b):
        if not self.binary:
            return a * b % self.modulus
        result = 0
        for bit in f"{b:b}":
            result = min(2 * result, 2 * result ^ self.modulus) ^ a * int(bit)
        return result

    def power(self, a, e):
        return self.multiply(self.power(self.multiply(a, a), e // 2), a if e % 2 else 1) if e else 1


def numbers(word):
    return list(map(int, word.split() if " " in word else word))


def operation(ring, op, x, rest, words, inputs):
    if op in ("add", "subtract", "multiply"):
        return list(map(getattr(ring, op), x, words[rest[0]]))
    if op in ("power", "frobenius"):
        return [ring.power(a, int(rest[0]) if op == "power" else 2 ** int(rest[0])) for a in x]
    if op == "rotate":
        r = int(rest[1 + inputs[rest[0]]] if len(rest) > 1 else rest[0])
        return x[r:] + x[:r]
    if op == "gather":
        return [x[int(j)] for j in inputs.get(rest[0], rest)]
    if op == "matrix":
        rows = inputs.get(rest[0]) or blocks_of_text[rest[0]].splitlines()
        return [reduce(ring.add, map(ring.multiply, numbers(row), x)) for row in rows]
    if op == "concat":
        return x + [a for name in rest for a in words[name]]
    return [a >> int(rest[0]) for a in x] if op == "top-bits" else x


def run(title, key, data, drawn):
    words, inputs = {}, {f'"{name}"': value for name, value in drawn.items()}
    for line in blocks_of_text[title].splitlines():
        if not line.startswith("#"):
            name, _, domain, _, _, op, *rest = shlex.split(line, posix=False)
            ring = Ring(moduli[domain])
            if op in ("key", "data", "constant", "drawn", "noise"):
                words[name] = numbers({"key": key, "data": data, "constant": rest}.get(op) or inputs[rest[0]])
            else:
                words[name] = operation(ring, op, words[rest[0]], rest[1:], words, inputs)
    return ring, words[name]


for case in json.loads((folder / "vectors.json").read_text())["cases"]:
    draws, key = case.get("drawn", [{}]), case["key"]
    for i, drawn in enumerate(draws):
        plain, cipher = (numbers(case[part]) for part in ("plaintext", "ciphertext"))
        plain, cipher = (
            word[i * len(word) // len(draws) : (i + 1) * len(word) // len(draws)] for word in (plain, cipher)
        )
        if "Keystream" in blocks_of_text:
            ring, stream = run("Keystream", key, None, drawn)
            print(list(map(ring.add, plain, stream)) == cipher)
        for title, data, result in (("Encryption", plain, cipher), ("Decryption", cipher, plain)):
            if title in blocks_of_text:
                print(run(title, key, data, drawn)[1] == result)
