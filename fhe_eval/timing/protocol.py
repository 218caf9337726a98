"""The protocol of `exchange`, in the slots of a ring."""

import time
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ciphers.design import Block
from ciphers.model import clear
from ciphers.model.circuit import Source
from ciphers.model.domain import Values
from fhe_common.errors import RunError
from fhe_eval.backends.interface import Facts
from fhe_eval.plan import Plan
from fhe_eval.prediction.cost import live_rows
from fhe_eval.prediction.predict import (
    capacities,
    key_plan,
    key_route,
    late_key_capacities,
    plan_expansion,
    plan_merge,
    plan_profile,
    plan_schedule,
)
from fhe_eval.schedule.packing import plaintext_space
from fhe_eval.schedule.plain import Indices, Known, Run
from fhe_eval.schedule.steps import Encrypt
from fhe_eval.schedule.waves import most_alive, waves_of
from fhe_eval.timing.drawing import draw_on
from fhe_eval.timing.exchange import Exchange, ExchangeResult, ServerTiming
from fhe_eval.timing.execution import Executor
from fhe_eval.timing.key_expansion import KeyExpander
from fhe_eval.timing.key_merging import KeyMerger


def transcipher(
    plan: Plan,
    threads: int,
    isa: str | None,
    repeat: int,
    seed: int | None,
    message: Values | None,
    numbers: Indices | None = None,
) -> ExchangeResult:
    session = (SharedSession if plan.seating else Session)(plan, threads, isa, seed)
    session.numbers = numbers
    return session.run(repeat, message)


class Session(Exchange):
    def __init__(self, plan: Plan, threads: int, isa: str | None, seed: int | None) -> None:
        super().__init__(plan, seed)
        self.plan = plan
        self.schedule = schedule = plan_schedule(plan)
        summary = plan_profile(plan)
        self.backend = plan.model.open(plan.params.setup(threads, seed, isa))
        keys = key_plan(plan, summary.demand)
        if (
            plan.model.usual_keys
            and not plan.tuned
            and not (schedule.unstacks or schedule.circuit.summed)
            and _is_a_good_dimension(plan)
        ):
            self.backend.make_usual_keys(frobenius=any(number % schedule.slot_domain.degree for number in keys.keys))
            self.executor = Executor(self.backend, schedule, plan.ring, None, summary.steering)
        else:
            self.executor = Executor(self.backend, schedule, plan.ring, keys, summary.steering)
            for_the_key = route.keys if (route := key_route(plan)) else ()
            self.backend.make_keys(list(dict.fromkeys([*self.executor.needed_keys(keys), *for_the_key])))

        self.key_steps = {step: step.op.plain for step in schedule.steps if isinstance(step.op, Encrypt)}
        self.take_key()
        self.last_of_round = {schedule.circuit.nodes[step.node].round: step for step in schedule.steps}
        fuse = plan.tuned and plan.model.side_by_side
        groups = {register: group.steps for register, group in summary.steering.groups.items()}
        watched = [step.outputs[0] for step in self.last_of_round.values()]
        self.waves = waves_of(schedule, threads if fuse else 1, groups, fuse=fuse, watched=watched)
        rows = live_rows(plan.layout, summary, capacities(plan, summary, summary.stages))  # step by step
        self._rows_to_reserve = int(rows * min(1, most_alive(self.waves) / max(1, summary.live.sum(axis=1).max())))
        self.outputs = set(schedule.output_registers.tolist())
        self.output_ciphertexts = len(self.outputs)
        self.streamed: dict[int, Values] = {}  # the slots of the outputs that have left the server already

    def take_key(self) -> None:
        client = Known(clear.evaluate_nodes(self.schedule.circuit, self.schedule.client_nodes, self.key), {})
        if expansion := plan_expansion(self.plan):
            expander = KeyExpander(self.executor, expansion, list(self.key_steps.values()))
            sent = [self.backend.encrypt(plaintext) for plaintext in expander.pack(client)]
            self.key_ciphertexts, started = len(sent), time.perf_counter()
            self.keep_key(expander.expand(sent))
            self.expansion_seconds += time.perf_counter() - started
        else:
            self.key_ciphertexts = len(self.key_steps)
            self.keep_key(self.executor.run(step, [], client)[0] for step in self.key_steps)

    def keep_key(self, ciphertexts: Iterable[Any]) -> None:
        """Hold the key's registers as they come, each at the lowest modulus that costs no capacity."""
        late = late_key_capacities(self.plan) if self.plan.tuned else {}
        self.encrypted_key = {}
        for step, ciphertext in zip(self.key_steps, ciphertexts, strict=True):
            (register,) = step.outputs
            kept = self.backend.shrink(ciphertext, late[register]) if register in late else ciphertext
            self.encrypted_key[register] = kept
            self.report((0, 1), len(self.encrypted_key) / len(self.key_steps), "loading the encrypted key")

    def facts(self) -> Facts:
        return self.backend.facts()

    def exchange(self, message: Values) -> tuple[ServerTiming, Values]:
        self.executor.forget_constants()
        return super().exchange(message)

    def serve(
        self, blocks: list[Block], data: Values, timing: ServerTiming, part: tuple[int, int] = (0, 1)
    ) -> dict[int, Any]:
        """Public values are computed with a key of zeros."""
        self._reserve()
        schedule, circuit = self.schedule, self.schedule.circuit
        no_key = np.zeros_like(self.key[:1])
        online = [index for index in schedule.server_nodes if Source.DATA in circuit.nodes[index].source]
        started = time.perf_counter()
        draws = draw_on(self.backend, self.design, blocks)
        values = clear.evaluate_nodes(circuit, sorted(set(schedule.server_nodes) - set(online)), no_key, None, draws)
        halfway = time.perf_counter()
        known = Known(values | clear.evaluate_nodes(circuit, online, no_key, data, draws), draws, self._run(part))
        timing.book_public(halfway - started, time.perf_counter() - halfway)

        registers = dict(self.encrypted_key)
        for at, wave in enumerate(self.waves):
            self.report(part, at / len(self.waves))
            steps, started = wave.steps, time.perf_counter()
            self.executor.run_wave(wave, registers, known)
            share = (time.perf_counter() - started) / len(steps)
            for step in steps:
                timing.book(circuit, step.node, share)
                if step is self.last_of_round[number := circuit.nodes[step.node].round]:
                    timing.capacity_by_round[number] = self.backend.capacity(registers[step.outputs[0]])
            leaving = {register: registers[register] for register in self.outputs.intersection(wave.dead)}
            for register in wave.dead:
                registers.pop(register, None)
            self._receive(leaving, timing)
        return registers

    def _reserve(self) -> None:
        """The last part of the set-up. It waits for the first batch, so that the client has given its memory back."""
        if self._rows_to_reserve:
            started = time.perf_counter()
            self.backend.reserve(self._rows_to_reserve)
            self._rows_to_reserve = 0
            self.setup_seconds += time.perf_counter() - started

    def _run(self, part: tuple[int, int]) -> Run | None:
        return None if self.numbers is None else Run(self.numbers[part[0]], last=part[0] + 1 == part[1])

    def _receive(self, leaving: dict[int, Any], timing: ServerTiming) -> None:
        """The client takes the outputs that the server streams. That is none of the server's time."""
        started = time.perf_counter()
        self.streamed |= {register: self._slots(ciphertext, timing) for register, ciphertext in leaving.items()}
        timing.decrypt_seconds += time.perf_counter() - started

    def _slots(self, ciphertext: Any, timing: ServerTiming) -> Values:
        timing.capacity = min(timing.capacity, self.backend.capacity(ciphertext))
        try:
            slots = self.executor.decode(self.backend.decrypt(ciphertext))
        except RunError:
            raise RunError(self.plan.too_little_capacity(timing.capacity, "was left")) from None
        timing.measured_capacity = min(timing.measured_capacity, self.backend.measured_capacity(ciphertext))
        return slots

    def open(self, registers: dict[int, Any], timing: ServerTiming) -> Values:
        schedule = self.schedule
        output = schedule.circuit.nodes[schedule.circuit.output]
        tiers = len(schedule.output_registers) // output.length
        result = np.zeros((self.plan.lanes // tiers, tiers * output.length), dtype=np.uint64)
        for register in self.outputs:
            slots = self.streamed.pop(register) if schedule.streams else self._slots(registers[register], timing)
            elements = np.flatnonzero(schedule.output_registers == register)
            result[:, elements] = slots[:, schedule.output_positions[elements]]
        result = np.vstack(np.hsplit(result, tiers))
        return ((result >> schedule.dropped_bits) & _mask(output.domain.size)).astype(output.domain.dtype)


class SharedSession(Session):
    """Clients share the runs. The exchange numbers the lanes client by client, and `seats` finds them in the ring."""

    @cached_property
    def _merger(self) -> KeyMerger[Any]:
        merge, seating = plan_merge(self.plan), self.plan.seating
        assert merge and seating
        self.key_ciphertexts = merge.ciphertexts
        return KeyMerger(self.executor, merge, seating.lanes_each, list(self.key_steps.values()))

    @cached_property
    def seats(self) -> Indices:
        """For each lane of the exchange, its lane in the ring. Those that no client has come last."""
        taken = self._merger.lanes.ravel()
        return np.concatenate([taken, np.setdiff1d(np.arange(self.lanes), taken)])

    @property
    def keyed_lanes(self) -> int:
        return self._merger.lanes[: self._present].size

    def take_key(self) -> None:
        self.next_cohort(0)

    def next_cohort(self, number: int) -> None:
        cohort, lanes_each = self._merger.lanes.shape
        self._present = min(cohort, self.plan.clients.number - number * cohort)
        keys, started = self.new_keys(cohort), time.perf_counter()
        # A lane without a client copies the last client's inputs, and its result is not read.
        self._client_of = np.minimum(np.arange(self.lanes) // lanes_each, cohort - 1)
        self.key, self.encrypted_key = keys[self._client_of], {}
        report = partial(self.report, (number, self.cohorts), doing="merging the clients' keys")
        self.keep_key(self._merger.merge(keys[: self._present], report))
        self.expansion_seconds += time.perf_counter() - started - self._merger.client_seconds

    def blocks(self, run: int) -> list[Block]:
        cohort, lanes_each = self._merger.lanes.shape
        if run == 0:
            self._client_nonces = [self.nonces.getrandbits(self.design.nonce_bits) for _ in range(cohort)]
        # Lanes beyond the end of a message repeat its last block, so that the numbers stay within the nonce's.
        numbers = np.minimum(run * lanes_each + np.arange(self.lanes) % lanes_each, self.plan.clients.blocks - 1)
        pairs = zip(self._client_of.tolist(), numbers.tolist(), strict=True)
        return [Block(self._client_nonces[client], number) for client, number in pairs]

    def serve(
        self, blocks: list[Block], data: Values, timing: ServerTiming, part: tuple[int, int] = (0, 1)
    ) -> dict[int, Any]:
        order = np.argsort(self.seats)
        return super().serve([blocks[lane] for lane in order.tolist()], data[order], timing, part)

    def _run(self, part: tuple[int, int]) -> Run | None:
        run = super()._run(part)
        return run and run._replace(numbers=run.numbers[np.argsort(self.seats)])

    def open(self, registers: dict[int, Any], timing: ServerTiming) -> Values:
        return super().open(registers, timing)[self.seats]


def _is_a_good_dimension(plan: Plan) -> bool:
    """Whether HElib's own usual keys serve the lanes. Elsewhere a key set of the same shape is made for them."""
    on, length = plan.ring, plan.lane_length
    cycle = on.cycle(length, plaintext_space(plan.design).degree)
    return length == 1 or (cycle, length, True) in list(zip(on.gens, on.ords, on.native, strict=True))


def _mask(size: int) -> np.uint64:
    """Cuts off what digit extraction leaves above a power-of-two modulus; keeps all of any other element."""
    return np.uint64((1 << (size - 1).bit_length()) - 1)
