"""A design: its circuits, how its public values come from the nonce, and what is claimed for it."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, wraps
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ciphers.literature import Literature, PublishedAttack, Standing
from ciphers.model.circuit import Circuit, Node, Source
from ciphers.model.clear import Draws, evaluate
from ciphers.model.domain import Domain, Values
from ciphers.model.draws import Declared, declared
from ciphers.model.trace import Description, Tracer, Word, check_domain, trace
from ciphers.sampling.apart import Apart
from ciphers.sampling.data import is_data
from ciphers.sampling.salt import salted
from ciphers.sampling.sampler import DefaultSampler, XofSampler
from fhe_common.errors import InputError
from fhe_common.json_file import Entry
from fhe_common.numbers import MAX_BITS, parse_integer

Parameter = int | str
Direction = Literal["encrypt", "decrypt"]


class Block(NamedTuple):
    """The public input of one block. `attempt` is for schemes whose sender may reject a draw."""

    nonce: int
    number: int
    attempt: int = 0


Sampler = Callable[[Sequence[Block]], Draws]


def each_block(sample: Callable[[Block], Mapping[str, ArrayLike]]) -> Sampler:
    """A sampler from a function that draws for one block."""

    @wraps(sample)
    def sampler(blocks: Sequence[Block]) -> Draws:
        draws = [sample(block) for block in blocks]
        if not isinstance(draws[0], Mapping):
            raise InputError("a sampler returns a dict with a value for each drawn name")
        return {name: np.array([one[name] for one in draws]) for name in draws[0]}

    return sampler


@dataclass(frozen=True)
class About:
    """What `show` and the reports say of a design. None of it enters an analysis."""

    source: str = ""
    claim: str = ""
    attacks: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()  # where the source is silent or differs from its code, and the choice is ours
    versions: tuple[str, ...] = ()  # other designs that go by this cipher's name, for which a known answer may be meant

    def __post_init__(self) -> None:
        if isinstance(self.attacks, str) or isinstance(self.choices, str):
            raise InputError('attacks= and choices= each take a list of sentences, such as ["..."]')

    @property
    def has_claim(self) -> bool:
        """A claim that starts with "None" says why there is none."""
        return bool(self.claim) and not self.claim.startswith("None")


@dataclass(frozen=True)
class LearningProblem:
    """The problem that a scheme rests on: find one secret vector of `dimension` elements modulo q.

    For "lpn", `noise` is the chance that an element of a sample is wrong, and q is the size of the field. For "lwr",
    samples are rounded to modulus `p`. For "lwe" they are too, and `noise` is the deviation of the Gaussian error.
    `ring_degree` is above 1 where the vector is made of ring elements; `dimension` counts their coefficients.
    """

    kind: Literal["lpn", "lwr", "lwe"]
    dimension: int
    q: int
    p: int | None = None
    noise: float | None = None
    ring_degree: int = 1


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a design comes from. The family or the file that makes the design fills it in."""

    name: str = "unnamed"
    family: str = ""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    rebuild: Callable[..., "Design"] | None = None
    file_hash: str = ""  # of the user's file that defines it, with its helper modules


@dataclass(frozen=True, eq=False)
class Design:
    """A cipher. Give `keystream` for a stream cipher; else `encrypt`, and `decrypt` unless there is none.

    Each is a function of a Tracer that returns one word, and is traced on first use.
    """

    domain: Domain
    security: int  # the level aimed at, in bits
    keystream: Description | None = None
    encrypt: Description | None = None
    decrypt: Description | None = None
    sampler: Sampler | None = None
    nonce_bits: int = 64
    data_limit: float | None = None  # log2 of the blocks allowed under one key
    chosen_ciphertexts: bool = True  # whether the claim covers them
    no_decryption: str = ""  # why not, where there is no `decrypt`
    # For randomised schemes: the NOISE words for a number of blocks, and the sender's choice of Block.attempt.
    noise: Callable[[np.random.Generator, int], Draws] | None = None
    attempt: Callable[[Values, Block, np.random.Generator], int] | None = None
    learning_problem: LearningProblem | None = None
    about: About = About()
    # For known-answer files: the parameter that stretches one block over a whole message, where a case is a single
    # run; and readers for the fields in which a case gives the public values of n blocks in the source's form.
    length_parameter: str = ""
    vector_fields: Mapping[str, Callable[[Entry, int], list[dict[str, ArrayLike]]]] = field(default_factory=dict)
    specification: Callable[[], str] | None = None  # Markdown, for `export`
    _: KW_ONLY
    origin: Origin = field(default_factory=Origin)
    default_sampler: DefaultSampler = field(default_factory=DefaultSampler)  # without a `sampler`
    # For a keystream over GF(p) to which the client adds a rounded Gaussian. The noise is no part of any circuit, is
    # at most `tolerance` in size, and stays in the message that the server recovers.
    noise_deviation: float = 0.0
    tolerance: int = 0
    # For the known answers of an AEAD scheme: from the associated data and the message, each None if empty, to the
    # ciphertext and tag. Without associated data, its first block is that of `keystream`.
    authenticated: Callable[[Tracer, Word | None, Word | None], Word] | None = None
    # Pads the message, and any associated data, before `authenticated` reads them. The ciphertext is cut back.
    padding: Callable[[Values], Values] | None = None
    nonce_parameter: str = ""  # the parameter that gives the nonce's bytes, if a known answer may have a longer one
    attacks: Sequence[Callable[["Design", int], object]] = ()  # the user's own, called as attack(design, rounds)
    literature: Literature | None = None  # filled in by a family of the library

    def __post_init__(self) -> None:
        if (self.keystream is None) == (self.encrypt is None) or (self.keystream and self.decrypt):
            raise InputError("a design takes either keystream=, or encrypt= and decrypt=")
        check_domain(self.domain)
        for name in ("security", "nonce_bits"):
            bits = parse_integer(getattr(self, name), name)
            if not 0 <= bits <= MAX_BITS:
                raise InputError(f"{name} must be a whole number of bits, at most {MAX_BITS}, not {bits}")
            object.__setattr__(self, name, bits)
        if isinstance(self.data_limit, np.number):
            object.__setattr__(self, "data_limit", self.data_limit.item())
        if not isinstance(self.data_limit, int | float | None) or math.isnan(self.data_limit or 0):
            raise InputError("data_limit is log2 of the blocks allowed under one key, such as 64; or None")
        object.__setattr__(self, "chosen_ciphertexts", bool(self.chosen_ciphertexts))
        for name in ("keystream", "encrypt", "decrypt", "sampler"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise InputError(f"{name}= takes a function, without calling it")
        if not isinstance(self.attacks, list | tuple) or not all(map(callable, self.attacks)):
            raise InputError("attacks= takes a list of functions; sentences on known attacks go in About(attacks=...)")
        if self.noise_deviation or self.tolerance:
            self._check_added_noise()

    def _check_added_noise(self) -> None:
        tolerance, deviation = parse_integer(self.tolerance, "tolerance"), float(self.noise_deviation)
        if not self.keystream or self.domain.is_binary:
            raise InputError("noise_deviation= is for a keystream over prime_field(p) or integers(k)")
        if not 0 < deviation <= tolerance or 2 * (2 * tolerance + 1) > self.domain.size:
            raise InputError(
                f"the noise needs 0 < deviation <= tolerance, and room in {self.domain} for a bit beside it; "
                f"not a deviation of {deviation:g} with a tolerance of {tolerance}"
            )
        object.__setattr__(self, "tolerance", tolerance)
        object.__setattr__(self, "noise_deviation", deviation)

    @property
    def name(self) -> str:
        """The name from which `load_design` rebuilds it."""
        return self.origin.name

    @property
    def family(self) -> str:
        return self.origin.family

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """The values of its family's parameters."""
        return self.origin.parameters

    @property
    def kind(self) -> Literal["stream", "block", "randomised"]:
        return "stream" if self.keystream else "randomised" if self.sampler else "block"

    @cached_property
    def core(self) -> Circuit:
        """What an attacker faces: the keystream generator of a stream cipher, else encryption."""
        description = self.keystream or self.encrypt
        assert description is not None
        circuit = trace(description, self.domain)
        if self.keystream and not circuit.key.length:
            raise InputError("a keystream must declare its key with c.key(length)")
        return circuit

    @cached_property
    def encryption(self) -> Circuit:
        """From key and plaintext to ciphertext."""
        return self._with_data(Word.__add__) if self.keystream else self.core

    @cached_property
    def decryption(self) -> Circuit:
        """From key and ciphertext to plaintext."""
        if self.keystream:
            return self._with_data(Word.__sub__)
        if self.decrypt is None:
            raise InputError(f"{self.name} cannot be decrypted: {self.no_decryption or 'it has no decrypt='}")
        return trace(self.decrypt, self.domain)

    @property
    def decryptable(self) -> bool:
        return self.keystream is not None or self.decrypt is not None

    @property
    def server_circuit(self) -> Circuit:
        """What a server evaluates under BGV: decryption, or encryption for a design that runs forward only."""
        return self.decryption if self.decryptable else self.encryption

    @property
    def rounds(self) -> int:
        """The number of rounds that its description marks."""
        return self.core.rounds

    @property
    def key(self) -> Node:
        """The key's node, for its length and domain. The length is 0 if the design is keyless."""
        return self.core.key

    @property
    def keyless(self) -> bool:
        """Whether this is a public permutation, which can be analysed but hides no message."""
        return not self.key.length

    @property
    def fresh_key(self) -> bool:
        """Whether a key serves one block only: the keystream reads no nonce, so the client derives a key from each."""
        return self.keystream is not None and Source.NONCE not in self.core.nodes[self.core.output].source

    @property
    def plaintext(self) -> Node:
        """A node with the length and domain of a plaintext block."""
        return self.core.nodes[self.core.output] if self.keystream else self.core.data

    @property
    def element_bits(self) -> int:
        """The whole message bits that an element of the plaintext carries, clear of any noise."""
        return (self.plaintext.domain.size // (2 * self.tolerance + 1)).bit_length() - 1

    @cached_property
    def drawn(self) -> dict[str, Declared]:
        """What a sampler has to give."""
        return {name: value for name, value in declared(self.core).items() if value.kind != "noise"}

    @cached_property
    def xof_sampler(self) -> XofSampler | None:
        """The sampler as data, or None if it is a Python function or has a part with code of its own."""
        return self._sampler if isinstance(self._sampler, XofSampler) and is_data(self._sampler) else None

    @cached_property
    def _sampler(self) -> Sampler:
        if self.sampler:
            return self.sampler
        plain = self.default_sampler.of(self.drawn, self.nonce_bits)
        return salted(plain, self.core) if self.is_salted else plain

    @property
    def is_salted(self) -> bool:
        """Whether its seeds start with a hash of its circuit, as the default sampler's do for shared rotations."""
        if self.sampler or not (self.default_sampler.batch and self.nonce_bits and self.keystream):
            return False
        return self.plaintext.domain.size == 2 and any(each.kind == "choice" for each in self.drawn.values())

    @property
    def apart(self) -> tuple[Apart, ...]:
        """The rules that the sampler keeps the drawn rotations to."""
        return self.xof_sampler.apart if self.xof_sampler else ()

    @property
    def shared_draws(self) -> frozenset[str]:
        """The names of the drawn values that are the same in all blocks of one nonce."""
        return self.xof_sampler.shared if self.xof_sampler else frozenset()

    @property
    def blocks_per_nonce(self) -> int | None:
        """The sampler refuses any more. None if it states no limit."""
        bits = self.xof_sampler.number_bits if self.xof_sampler else None
        return None if bits is None else 2**bits

    @property
    def definition(self) -> tuple[object, ...]:
        """What a copy must share with a design for the literature on the one to speak of the other."""
        return self.domain, self.keystream, self.encrypt, self.sampler, self.nonce_bits

    @property
    def published_attacks(self) -> tuple[PublishedAttack, ...]:
        """Those on this cipher, with any number of rounds and in any model."""
        return self.literature.attacks if self.literature and self.literature.definition == self.definition else ()

    def published_attack(
        self, level: float | None = None, log2_data: float | None = None, chosen_ciphertexts: bool | None = None
    ) -> PublishedAttack | None:
        """The one that reaches furthest, and then the cheapest. By default: in the design's model, on any data."""
        level = self.security if level is None else level
        chosen = self.chosen_ciphertexts if chosen_ciphertexts is None else chosen_ciphertexts
        allowed = [attack for attack in self.published_attacks if attack.is_within(level, log2_data, chosen)]
        return min(allowed, key=lambda a: (-min(a.rounds, self.rounds), a.log2_time or level), default=None)

    @property
    def standing(self) -> Standing:
        """What the literature says of the design's own claim. Our own findings do not enter."""
        attack, record = self.published_attack(log2_data=self.data_limit), self.literature
        if attack and attack.rounds >= self.rounds:
            return "broken"
        if not record or record.definition != self.definition or record.claimed != (self.security, self.data_limit):
            return "new"
        return "established" if any(attack.scrutiny for attack in record.attacks) else "published"

    def variant(self, /, **changes: Parameter) -> "Design":
        """The same family with other parameters: variant(rounds=4)."""
        if self.origin.rebuild is None:
            raise InputError(f"{self.name} has no parameters; write it as a @family to vary them")
        return self.origin.rebuild(**{**self.parameters, **changes})

    def named(self, name: str) -> "Design":
        return replace(self, origin=replace(self.origin, name=name))

    def draw(self, blocks: Sequence[Block]) -> Draws:
        """The public values of these blocks. Without a sampler they are uniform."""
        if set(map(type, itertools.chain.from_iterable(blocks))) != {int}:  # a timing includes this, so look first
            blocks = [Block(*map(int, block)) for block in blocks]
        return self._sampler(blocks)

    def settle_attempts(self, key: Values, blocks: Sequence[Block], rng: np.random.Generator) -> list[Block]:
        """The blocks, each with the attempt that the sender accepts."""
        if not self.attempt:
            return list(blocks)
        keys = np.broadcast_to(key, (len(blocks), self.key.length))
        return [b._replace(attempt=self.attempt(k, b, rng)) for k, b in zip(keys, blocks, strict=True)]

    def encrypt_blocks(
        self, key: Values, plaintext: Values, blocks: Sequence[Block], rng: np.random.Generator | None = None
    ) -> tuple[Values, list[Block]]:
        """The ciphertext blocks, and their public inputs as the sender settled them."""
        rng = rng or np.random.default_rng()
        blocks = self.settle_attempts(key, blocks, rng)
        draws = {**self.draw(blocks), **(self.noise(rng, len(np.atleast_2d(plaintext))) if self.noise else {})}
        ciphertext = evaluate(self.encryption, key, plaintext, draws)
        if self.tolerance:
            ciphertext = self.domain.add(ciphertext, self._added_noise(rng, ciphertext.shape))
        return ciphertext, list(blocks)

    def decrypt_blocks(self, key: Values, ciphertext: Values, blocks: Sequence[Block]) -> Values:
        """The plaintext blocks, from what `encrypt_blocks` returned."""
        return evaluate(self.decryption, key, ciphertext, self.draw(blocks))

    def differs(self, recovered: Values, message: Values) -> Values:
        """Which elements are further from the message than the tolerance, around the modulus."""
        domain = self.plaintext.domain
        return np.asarray(
            np.minimum(domain.subtract(recovered, message), domain.subtract(message, recovered)) > self.tolerance
        )

    def _added_noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        noise = np.full(shape, np.inf)
        while count := np.count_nonzero(beyond := abs(noise) > self.tolerance):
            noise[beyond] = np.rint(rng.normal(0, self.noise_deviation, count))
        return self.domain.array(noise.astype(np.int64))

    def _with_data(self, combine: Callable[[Word, Word], Word]) -> Circuit:
        c = Tracer(self.domain)
        stream = c.replay(self.core)
        return c.finish(combine(c.data(len(stream), stream.domain), stream))
