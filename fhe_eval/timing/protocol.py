"""One transciphering, end to end, as it runs in the child process.

1. Set-up: evaluation keys for every nonce are made, and the symmetric key is encrypted under the public key.
2. The client draws a nonce and encrypts a message with the cipher.
3. The server, which has only the nonce and that ciphertext, runs the schedule. This part is timed. Steps that do not
   read the ciphertext are the *offline* phase, and the others the *online* phase.
4. The result is decrypted and compared with the message.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ciphers.design import Block
from ciphers.model import clear
from ciphers.model.circuit import Source
from ciphers.model.domain import Values
from fhe_common.child import report_progress
from fhe_common.errors import RunError
from fhe_common.machine import peak_rss_mb
from fhe_eval.backends.interface import Facts
from fhe_eval.plan import Plan
from fhe_eval.prediction.cost import KEY_SLACK
from fhe_eval.prediction.predict import capacities, key_plan, plan_profile
from fhe_eval.schedule.lowering import compile_schedule
from fhe_eval.schedule.packing import plaintext_space
from fhe_eval.schedule.plain import Known
from fhe_eval.schedule.steps import Encrypt, Step
from fhe_eval.schedule.waves import Wave, waves_of
from fhe_eval.timing.application import Application
from fhe_eval.timing.execution import Executor


@dataclass
class Pass:
    """The server's work for one nonce."""

    offline: float = 0.0
    online: float = 0.0
    public: float = 0.0  # of those two: the XOF and the public values
    layers: dict[tuple[int, str], float] = field(default_factory=lambda: defaultdict(float))
    capacity_by_round: dict[int, float] = field(default_factory=dict)
    capacity: float = float("inf")
    measured_capacity: float = float("inf")
    client_seconds: float = 0.0
    decrypt_seconds: float = 0.0
    batches: int = 0

    @property
    def seconds(self) -> float:
        return self.offline + self.online


@dataclass(frozen=True)
class Outcome:
    passes: list[Pass]
    facts: Facts
    key_ciphertexts: int
    output_ciphertexts: int
    setup_seconds: float
    peak_rss_mb: float
    result: Values | None  # what was decrypted, for a message that was given


def transcipher(
    plan: Plan, threads: int, isa: str | None, repeat: int, seed: int | None, message: Values | None
) -> Outcome:
    """Run the protocol `repeat` times, on `message` (batches, lanes, block length) or on random ones.

    Raises RunError unless every element of the result is right.
    """
    started = time.perf_counter()
    session = Session(plan, threads, isa, seed)
    setup_seconds = time.perf_counter() - started
    plaintext = plan.design.plaintext
    passes, result = [], None
    for _ in range(repeat):
        sent = plaintext.domain.random(session.rng, (1, plan.lanes, plaintext.length)) if message is None else message
        timing, result = session.exchange(sent)
        passes.append(timing)
    return Outcome(
        passes,
        session.backend.facts(),
        len(session.encrypted_key),
        len(set(session.schedule.output_registers.tolist())),
        setup_seconds,
        peak_rss_mb(),
        None if message is None else result,
    )


class Session:
    """A client and a server that have been through the set-up."""

    def __init__(self, plan: Plan, threads: int, isa: str | None, seed: int | None) -> None:
        self.plan, self.design = plan, plan.design
        self.rng = np.random.default_rng(seed)
        self.nonces = random.SystemRandom() if seed is None else random.Random(seed)
        report_progress(("making keys", 0.0))
        self.schedule = schedule = compile_schedule(plan.design, plan.packing, plan.lane_length, plan.tuned)
        summary = plan_profile(plan)
        self.backend = plan.model.open(plan.params.setup(threads, seed, isa))
        keys = key_plan(plan, summary.demand)
        if plan.model.usual_keys and not plan.tuned and _is_a_good_dimension(plan):
            self.backend.make_usual_keys(frobenius=any(number % schedule.slot_domain.degree for number in keys.keys))
            self.executor = Executor(self.backend, schedule, plan.ring, None)
        else:
            self.executor = Executor(self.backend, schedule, plan.ring, keys)
            self.backend.make_keys(self.executor.key_elements(keys.keys))

        key = self.design.key
        self.key = key.domain.random(self.rng, (plan.symmetric_keys, key.length))
        client = Known(clear.evaluate_nodes(schedule.circuit, schedule.client_nodes, self.key), {})
        needed = capacities(plan, summary, list(summary.key_wear.values())) + KEY_SLACK
        needed_by_register = dict(zip(summary.key_wear, needed.tolist(), strict=True))
        self.encrypted_key: dict[int, Any] = {}
        for step in schedule.steps:
            if isinstance(step.op, Encrypt):
                (register,), (fresh,) = step.outputs, self.executor.run(step, [], client)
                shrinks = plan.tuned and summary.key_wear[register].products > 0
                self.encrypted_key[register] = (
                    self.backend.shrink(fresh, needed_by_register[register]) if shrinks else fresh
                )
        self.waves = waves_of(schedule, threads if plan.tuned and plan.model.side_by_side else 1)
        self.last_of_round = {schedule.circuit.nodes[step.node].round: step for step in schedule.steps}

    def exchange(self, message: Values) -> tuple[Pass, Values]:
        """Send batches (batches, lanes, block length) under one new nonce. Returns the timing and what came back."""
        design, timing, results = self.design, Pass(batches=len(message)), []
        nonce = self.nonces.getrandbits(design.nonce_bits)
        per_batch = 1 if self.plan.packing.shared_nonce else self.plan.lanes
        self.executor.forget_constants()
        for number, batch in enumerate(message):
            started = time.perf_counter()
            blocks = [Block(nonce, number * per_batch + lane) for lane in range(per_batch)]
            ciphertext, blocks = design.encrypt_blocks(self.key, batch, blocks, self.rng)
            timing.client_seconds += time.perf_counter() - started
            sent, expected = (ciphertext, batch) if design.decryptable else (batch, ciphertext)
            if isinstance(design, Application):
                expected = design.in_the_clear(batch)
            registers = self.serve(blocks, sent, timing, (number, len(message)))
            started = time.perf_counter()
            results.append(self.open(registers, timing))
            timing.decrypt_seconds += time.perf_counter() - started
            if wrong := int(np.count_nonzero(results[-1] != expected)):
                raise RunError(self._mismatch(wrong, batch, ciphertext, blocks))
        return timing, np.array(results)

    def serve(self, blocks: list[Block], data: Values, timing: Pass, part: tuple[int, int] = (0, 1)) -> dict[int, Any]:
        """The server's side. It never sees the symmetric key: public values are computed with a key of zeros."""
        schedule, circuit = self.schedule, self.schedule.circuit
        no_key = np.zeros_like(self.key[:1])
        online = [index for index in schedule.server_nodes if Source.DATA in circuit.nodes[index].source]
        started = time.perf_counter()
        draws = self.design.draw(blocks)
        values = clear.evaluate_nodes(circuit, sorted(set(schedule.server_nodes) - set(online)), no_key, None, draws)
        halfway = time.perf_counter()
        known = Known(values | clear.evaluate_nodes(circuit, online, no_key, data, draws), draws)
        finished = time.perf_counter()
        timing.offline += halfway - started
        timing.online += finished - halfway
        timing.public += finished - started

        registers = dict(self.encrypted_key)
        for steps, dead in self._waves(part):
            started = time.perf_counter()
            outputs = self.executor.run_wave(steps, registers, known)
            registers.update(outputs)
            for register in dead:
                del registers[register]
            share = (time.perf_counter() - started) / len(steps)
            for step in steps:
                self._book(step, share, outputs[step.outputs[0]], timing)
        return registers

    def _waves(self, part: tuple[int, int]) -> Iterator[Wave]:
        reported = 0.0
        for at, wave in enumerate(self.waves):
            if time.monotonic() > reported + 0.5:
                reported = time.monotonic()
                report_progress(("transciphering", (part[0] + at / len(self.waves)) / part[1]))
            yield wave

    def _book(self, step: Step, seconds: float, output: object, timing: Pass) -> None:
        circuit = self.schedule.circuit
        node = circuit.nodes[step.node]
        if Source.DATA in node.source:
            timing.online += seconds
        else:
            timing.offline += seconds
        timing.layers[node.round, "other" if node.layer is None else circuit.layers[node.layer].kind] += seconds
        if step is self.last_of_round[node.round]:
            timing.capacity_by_round[node.round] = self.backend.capacity(output)

    def open(self, registers: dict[int, Any], timing: Pass) -> Values:
        """The output, decrypted: (lanes, length)."""
        schedule, backend = self.schedule, self.backend
        output = schedule.circuit.nodes[schedule.circuit.output]
        result = np.zeros((self.plan.lanes, output.length), dtype=np.uint64)
        for register in set(schedule.output_registers.tolist()):
            ciphertext, elements = registers[register], np.flatnonzero(schedule.output_registers == register)
            timing.capacity = min(timing.capacity, backend.capacity(ciphertext))
            try:
                slots = self.executor.encoder.decode(backend.decrypt(ciphertext))
            except RunError:
                raise RunError(self.plan.too_little_capacity(timing.capacity, "was left")) from None
            timing.measured_capacity = min(timing.measured_capacity, backend.measured_capacity(ciphertext))
            result[:, elements] = slots[:, schedule.output_positions[elements]]
        return ((result >> schedule.dropped_bits) & _mask(output.domain.size)).astype(output.domain.dtype)

    def _mismatch(self, wrong: int, batch: Values, ciphertext: Values, blocks: list[Block]) -> str:
        design = self.design
        if design.decryptable and (design.decrypt_blocks(self.key, ciphertext, blocks) != batch).any():
            return f"{design.name} does not decrypt what it encrypts, even in the clear; check its decrypt function"
        return (
            f"{wrong} of {batch.size} elements of {design.name} came back wrong on {self.plan.backend}, so there is no "
            "figure; try more --bits, and report this if it stays"
        )


def _is_a_good_dimension(plan: Plan) -> bool:
    """Whether HElib's own usual keys serve the lanes. Elsewhere a key set of the same shape is made for them."""
    on, length = plan.ring, plan.lane_length
    cycle = on.cycle(length, plaintext_space(plan.design).degree)
    return length == 1 or (cycle, length, True) in list(zip(on.gens, on.ords, on.native, strict=True))


def _mask(size: int) -> np.uint64:
    """Cuts off what digit extraction leaves above a power-of-two modulus; keeps all of any other element."""
    return np.uint64((1 << (size - 1).bit_length()) - 1)
