"""Random designs that use every operation and every kind of draw, and builds of the generated programs."""

import shutil
import subprocess
from contextlib import nullcontext

import numpy as np
import pytest

from ciphers.design import Design
from ciphers.model.circuit import Amount
from ciphers.model.domain import GF2, binary_field, integers, prime_field
from ciphers.model.trace import concat, total
from ciphers.sampling.apart import Apart
from ciphers.sampling.sampler import DefaultSampler
from fhe_eval.backends import registry
from fhe_eval.emit.helib import helib_program
from fhe_eval.emit.lattigo import lattigo_plan, lattigo_program
from fhe_eval.prediction.direct import Spare
from fhe_eval.schedule.packing import find_packing, lane_length, plaintext_space
from search.parameters.chains import spare_capacity
from search.parameters.fit import fit_ring, usable_rings
from search.parameters.requirements import Requirements

ODD_WARNING = '*/ "odd" ??/\n\\'


def make_design(domain, seed):
    """A stream cipher whose rounds each repeat two random layers, with their own constants, and one loose step."""

    def keystream(c):
        rng = np.random.default_rng(seed)
        key, public = c.key(12), c.drawn("word", 6)
        words = [*key.split(2), concat([public[:2], key[3:6], c.constant([0])]), c.constant(domain.random(rng, 6))]
        operations = [
            lambda x, y, r: x + y,
            lambda x, y, r: x - y - public,
            lambda x, y, r: x * y + c.drawn(f"constant {r} {len(words)}", 6),
            lambda x, y, r: x * public + y * domain.random(rng, 6),
            lambda x, y, r: x * int(domain.random(rng, 1)[0]) - 1,
            lambda x, y, r: x ** int(rng.integers(2, 6)),
            lambda x, y, r: x.rot(1) + x.rot(int(rng.integers(6))) + x.rot(4),
            lambda x, y, r: x.rot(c.choice(f"amount {r}", [0, 2, 5])),
            lambda x, y, r: concat([x, y])[rng.integers(12, size=6)],
            lambda x, y, r: x[c.drawn_indices("indices", 6)],
            lambda x, y, r: domain.random(rng, (6, 12)) @ concat([x, y]),
            lambda x, y, r: c.drawn_matrix(f"matrix {r}", 6, 6) @ x,
        ]
        layers = rng.integers(len(operations), size=(3, 2))
        for r in c.rounds(2):
            for mark, picked in zip((c.sbox("a"), c.linear("a"), nullcontext()), layers, strict=True):
                with mark:
                    for i in picked:
                        words.append(operations[i](words[-1 - i % 3], words[rng.integers(len(words))], r))
        turned = words[0].rot(c.choice("left", [0, 1, 3])) + words[1].rot(c.choice("right", [1, 4]))
        return concat([total(words[4:]), turned + public, words[2]])

    rule = Apart(3, ((None,), (Amount("left", (0, 1, 3)),))) if seed % 3 else None
    sampler = DefaultSampler(("shake128", "shake256")[seed % 2], seed % 5 < 3, (rule,) if rule else ())
    return Design(domain, 1, keystream, nonce_bits=(64, 13, 130)[seed % 3], default_sampler=sampler)


@pytest.fixture
def random_design():
    domains = [GF2, binary_field(0x13), prime_field(7), integers(3)]
    domains += [binary_field(2**64 + 0x1B), prime_field(2**31 - 1), integers(32)]
    return lambda seed, kinds=7, domain=None: make_design(domain or domains[seed % kinds], seed)


class Builds:
    """Builds each program once, and gives its path. A test that needs a missing tool is skipped."""

    def __init__(self, folders):
        self.folders, self.built = folders, {}

    @staticmethod
    def toy_plan(design, packing, spare_bits=0):
        """On the least ring with two lanes."""
        packing = find_packing(design, packing)
        for record in usable_rings(design, 9000, "helib"):
            length = lane_length(record.ring(), plaintext_space(design), packing.width) if record.m > 30 else None
            if length and record.slots >= 2 * length:
                wanted = Requirements(0, spare_bits=spare_bits, steered=False)
                return fit_ring(design, packing, record.ring(), wanted, "helib").plan
        raise AssertionError("no toy ring")

    def helib(self, plan, blocks=None, spare_bits=0):
        capacity = spare_capacity(plan, Requirements(0, spare_bits=spare_bits))
        return self.cmake(helib_program(plan, capacity, ODD_WARNING, blocks))

    def lattigo(self, like, spare_bits=0):
        return self.go(lattigo_program(lattigo_plan(like, Spare(0, bits=spare_bits))))

    def go(self, files):
        if not shutil.which("go"):
            pytest.skip("needs Go")
        module = self.folder({name: files[name] for name in ("go.mod", "go.sum")})
        fetch = ["go", "mod", "download", "github.com/tuneinsight/lattigo/v6"]
        if (done := subprocess.run(fetch, cwd=module, capture_output=True, text=True, check=False)).returncode:
            pytest.skip(f"needs Go 1.24 and the module Lattigo: {done.stderr.strip()[-200:]}")
        return self.folder(files, ["go", "build", "-buildvcs=false"]) / "transcipher"

    def cmake(self, files):
        if registry.unavailable("helib") or not shutil.which("cmake"):
            pytest.skip("needs HElib and CMake")
        flags = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
        commands = ["cmake", "-S", ".", "-B", "build", *flags], ["cmake", "--build", "build"]
        return self.folder(files, *commands) / "build/transcipher"

    def folder(self, files, *commands):
        if (key := tuple(files.items())) not in self.built:
            folder = self.folders.mktemp("program")
            for name, text in files.items():
                (folder / name).write_text(text)
            for command in commands:
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
                assert done.returncode == 0, done.stderr[:3000]
            self.built[key] = folder
        return self.built[key]


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory)
