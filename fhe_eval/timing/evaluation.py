"""A measured, verified run of a plan, and its record."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ciphers.model.domain import Values
from fhe_common.child import run_in_child
from fhe_common.errors import ExplorerError, InputError, NoFitError
from fhe_common.machine import available_memory, describe_machine
from fhe_eval.backends.helib.noise import least_capacity
from fhe_eval.plan import Plan
from fhe_eval.prediction.predict import Prediction, predict
from fhe_eval.timing.protocol import Outcome, transcipher

# Raise this when a change to schedules or back ends makes stored timings unlike new ones.
METHOD_VERSION = 1
DEFAULT_TIME_LIMIT = 7200.0
_PREDICTION_ERROR = 15  # a plan predicted to fall short by no more than this many bits is still tried


@dataclass(frozen=True)
class RunOptions:
    security: float = 128
    estimate: str = "min"
    insecure: bool = False  # allow parameters below `security`; the record then says so
    threads: int = 1
    isa: str | None = None
    repeat: int = 1
    seed: int | None = None
    time_limit: float = DEFAULT_TIME_LIMIT
    memory_limit: int | None = None  # bytes; None: what the machine has free


@dataclass(frozen=True)
class Evaluation:
    record: dict[str, Any]  # the JSON of `evaluate`
    result: Values | None  # for a given message: what was decrypted from the server's result, (blocks, length)


def measure(
    plan: Plan,
    options: RunOptions,
    message: Values | None = None,
    on_progress: Callable[[str, float], None] | None = None,
    message_bits: int | None = None,
) -> Evaluation:
    """Run the plan in a child process. Anything but a verified result raises an ExplorerError.

    `message` is a flat array of elements; without one, every lane gets a random block. `on_progress` receives
    what is being done, and the fraction of it that is done. `message_bits` says how much of the message is the
    user's, if its last element is padded.
    """
    if options.isa and not plan.model.chooses_isa:
        raise InputError("--isa chooses among the built-in engine's code paths; add --backend builtin")
    plan.model.prepare()
    prediction = predict(plan)
    memory = options.memory_limit or available_memory()
    _admit(plan, options, prediction, memory)
    outcome = run_in_child(
        transcipher,
        *(plan, options.threads, options.isa, options.repeat, options.seed, _batches(plan, message)),
        what=f"{plan.design.name} on {plan.backend}",
        time_limit=options.time_limit,
        memory_limit=memory,
        on_progress=(lambda value: on_progress(*value)) if on_progress else None,
    )
    if message is None or outcome.result is None:
        return Evaluation(_record(plan, options, prediction, outcome, plan.message_bits), None)
    plaintext = plan.design.plaintext
    result = outcome.result.reshape(-1, outcome.result.shape[-1])[: math.ceil(len(message) / plaintext.length)]
    bits = message_bits or len(message) * plaintext.domain.bits
    return Evaluation(_record(plan, options, prediction, outcome, bits), result)


def _batches(plan: Plan, message: Values | None) -> Values | None:
    """Whole runs, filled up with zeros."""
    length = plan.design.plaintext.length
    if message is None:
        return None
    return np.pad(message, (0, -len(message) % (plan.lanes * length))).reshape(-1, plan.lanes, length)


def _admit(plan: Plan, options: RunOptions, prediction: Prediction, memory: int) -> None:
    params = plan.params
    if prediction.capacity_left < least_capacity(params) - _PREDICTION_ERROR:
        raise NoFitError(plan.too_little_capacity(prediction.capacity_left, "would be left"))
    if (level := params.level(options.estimate)) < options.security and not options.insecure:
        raise NoFitError(
            f"m = {params.m}, bits = {params.bits}, c = {params.c} gives {level:.1f} bits of lattice security, below "
            f"{options.security:g}; raise --m or --c, lower --bits or --security, or pass --insecure"
        )
    if prediction.memory_bytes > memory:
        raise ExplorerError(
            f"this run needs about {prediction.memory_bytes / 2**30:.1f} GB and may use {memory / 2**30:.1f} GB; "
            "use another --packing, a smaller --m or --key-memory, or a larger machine"
        )


def _record(
    plan: Plan, options: RunOptions, prediction: Prediction, outcome: Outcome, message_bits: int
) -> dict[str, Any]:
    design, params, facts = plan.design, plan.params, outcome.facts
    seconds = [each.seconds for each in outcome.passes]
    typical = outcome.passes[seconds.index(statistics.median_low(seconds))]
    sent = design.encryption.nodes[design.encryption.output]
    sent_bits = typical.batches * plan.lanes * sent.length * (sent.domain.size - 1).bit_length()
    return {
        **plan.as_dict(),
        "schedule": "tuned" if plan.tuned else "plain",
        "threads": options.threads,
        "isa": facts.isa,
        "slots": plan.ring.slots,
        "blocks": typical.batches * plan.lanes,
        "keys": plan.symmetric_keys,
        "log2_pq": facts.log2_pq,
        "security": params.security,
        "security_lwe": params.security_lwe,
        "insecure": params.level(options.estimate) < options.security,
        "verified": True,  # `transcipher` raises on any mismatch
        "direction": "decrypt" if design.decryptable else "encrypt",
        "message_bits": message_bits,
        "eval_seconds": typical.seconds,
        "ms_per_bit": 1000 * typical.seconds / message_bits,
        "offline_seconds": typical.offline,
        "online_seconds": typical.online,
        "capacity_left": min(each.capacity for each in outcome.passes),
        "true_capacity_left": min(each.measured_capacity for each in outcome.passes),
        "predicted_capacity_left": prediction.capacity_left,
        "predicted_seconds": prediction.seconds * typical.batches,
        "key_bytes": facts.key_bytes,
        "peak_rss_mb": outcome.peak_rss_mb,
        "predicted_memory_bytes": prediction.memory_bytes,
        "sent_bytes": math.ceil((sent_bits + (design.nonce_bits if design.sampler else 0)) / 8),
        "bgv_bytes": typical.batches * outcome.output_ciphertexts * facts.ciphertext_bytes,
        "encrypted_key_bytes": outcome.key_ciphertexts * facts.ciphertext_bytes,
        "phases": {
            "setup": outcome.setup_seconds,
            "client": typical.client_seconds,
            "offline": typical.offline,
            "online": typical.online,
            "decrypt": typical.decrypt_seconds,
        },
        "layers": [
            {"round": 0, "layer": "public", "seconds": typical.public},
            *({"round": r, "layer": kind, "seconds": spent} for (r, kind), spent in sorted(typical.layers.items())),
        ],
        "capacity_by_round": [
            {"round": number, "capacity": capacity} for number, capacity in sorted(typical.capacity_by_round.items())
        ],
        "repeat_seconds": seconds,
        "seed": options.seed,
        "backend_version": facts.version,
        "machine": describe_machine(),
    }
