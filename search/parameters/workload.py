"""How a fit serves the user's own message, and the limits that hold for the whole of that message."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from fhe_eval.prediction.direct import Spare
from fhe_eval.prediction.rates import is_calibrated
from fhe_eval.timing.batches import Batches, plan_batches
from fhe_eval.timing.uploads import about_clients, against_direct, ciphertext_bytes
from search.parameters.chains import FittedPlan
from search.parameters.requirements import Requirements

_NEGLIGIBLE = 0.15  # of the predicted memory, which has this much slack


class Miss(NamedTuple):
    shortfall: float  # the share by which the figure would have to fall
    requirement: str
    reason: str


class Upload(NamedTuple):
    """The bytes that the clients send for their whole messages."""

    ciphertext: int  # with its nonce
    encrypted_keys: int
    evaluation_keys: int

    @property
    def setup(self) -> int:
        return self.encrypted_keys + self.evaluation_keys

    @property
    def total(self) -> int:
        return self.ciphertext + self.setup


def message_miss(used: Batches, upload: Upload, seconds: float, wanted: Requirements) -> Miss | None:
    """The limit that the whole message misses most, if any. `seconds` is the time of one run."""
    total, misses = used.runs * seconds, []
    if wanted.max_keys and used.keys > wanted.max_keys:
        reason = f"the cipher's data limit calls for {used.keys:,} keys, above {wanted.max_keys:,}"
        misses.append(Miss(1 - wanted.max_keys / used.keys, "keys", reason))
    for requirement, what, size, limit in (
        ("upload", "upload", upload.total, wanted.max_upload),
        ("setup_upload", "what is sent once", upload.setup, wanted.max_setup_upload),
        ("encrypted_key", "the encrypted key", upload.encrypted_keys, wanted.max_encrypted_key),
    ):
        if limit and size > limit:
            reason = f"{what} would be {size / 2**20:.5g} MiB, above {limit / 2**20:.5g} MiB"
            misses.append(Miss(1 - limit / size, requirement, reason))
    if wanted.max_latency and total > wanted.max_latency and not wanted.latency_of_one_run:
        reason = f"latency would be {total:.5g} s, above {wanted.max_latency:.5g} s"
        misses.append(Miss(1 - wanted.max_latency / total, "latency", reason))
    return max(misses, default=None)


@dataclass(eq=False, kw_only=True)
class FitRecord:
    """A row of `fit`. docs/studies.md explains the fields."""

    design: str
    backend: str
    m: int
    p: int
    r: int
    bits: int
    c: int
    subring: bool
    dimension: int
    packing: str
    slots: int
    blocks: int
    keys: int
    message_bits: int
    log2_pq: float
    security: float
    security_lwe: float
    predicted_ms_per_bit: float
    predicted_seconds: float
    predicted_capacity_left: float
    predicted_key_bytes: int
    predicted_memory_bytes: int
    calibrated: bool
    scheme: str
    lanes: int
    block_bits: int
    batches: int
    predicted_message_seconds: float
    predicted_setup_seconds: float
    encrypted_key_bytes: int
    setup_upload_bytes: int
    upload_bytes: int
    direct_bytes: int | None
    break_even_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class WorkloadFit(FittedPlan):
    """A fit with its workload. `unmet` may also be "keys", "upload", "setup_upload" or "encrypted_key"."""

    batches: Batches
    upload: Upload
    spare: Spare
    message_miss: Miss | None  # even where another requirement is missed by more

    @property
    def upload_bytes(self) -> int:
        return self.upload.total

    @property
    def message_seconds(self) -> float:
        return self.batches.runs * self.prediction.seconds

    @property
    def ms_per_bit(self) -> float:
        return 1000 * self.prediction.seconds * self.batches.runs / self.batches.bits

    def record(self) -> FitRecord:
        plan, params, prediction, used = self.plan, self.plan.params, self.prediction, self.batches
        chain: dict[str, Any] = plan.as_dict()
        once = prediction.encrypted_key_bytes, prediction.sent_key_bytes
        return FitRecord(
            **chain,
            **against_direct(plan.design, used, *once, self.spare)._asdict(),
            slots=plan.ring.slots,
            blocks=used.blocks,
            keys=used.clients * used.keys,
            message_bits=plan.message_bits // plan.lanes * used.blocks,
            log2_pq=params.total_modulus,
            security=params.security,
            security_lwe=params.security_lwe,
            predicted_ms_per_bit=self.ms_per_bit,
            predicted_seconds=prediction.seconds,
            predicted_capacity_left=prediction.capacity_left,
            predicted_key_bytes=prediction.key_bytes,
            predicted_memory_bytes=prediction.memory_bytes,
            calibrated=is_calibrated(plan.backend),
            scheme=plan.model.scheme,
            lanes=plan.lanes,
            block_bits=plan.message_bits // plan.lanes,
            batches=used.runs,
            predicted_message_seconds=self.message_seconds,
            predicted_setup_seconds=prediction.setup_seconds,
            encrypted_key_bytes=self.upload.encrypted_keys,
            setup_upload_bytes=self.upload.setup,
            upload_bytes=self.upload_bytes,
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self.record()) | about_clients(self.batches)


def for_workload(fit: FittedPlan, wanted: Requirements) -> WorkloadFit:
    used = plan_batches(fit.plan, wanted.workload)
    return with_upload(fit, used, ciphertext_bytes(fit.plan, used), wanted)


def with_upload(fit: FittedPlan, used: Batches, sent: int, wanted: Requirements) -> WorkloadFit:
    upload = Upload(
        sent, used.clients * used.key_sets * fit.prediction.encrypted_key_bytes, fit.prediction.sent_key_bytes
    )
    miss, worst = message_miss(used, upload, fit.prediction.seconds, wanted), (fit.unmet, fit.reason, fit.shortfall)
    if miss and miss.shortfall > fit.shortfall:
        worst = miss.requirement, miss.reason, miss.shortfall
    return WorkloadFit(
        fit.plan, fit.prediction, *worst, batches=used, upload=upload, spare=wanted.spare, message_miss=miss
    )


def exported_memory_note(fit: FittedPlan) -> str | None:
    """An exported program encodes through HElib's own slot tables, which `evaluate` does without."""
    plan, predicted = fit.plan, fit.prediction.memory_bytes
    if plan.params.subring or plan.params.t == 2:
        return None
    tables = 8 * plan.ring.phi * plan.ring.slots
    if tables < _NEGLIGIBLE * predicted:
        return None
    return (
        f"the HElib program that `export` writes for {plan.design.name} at m = {plan.params.m} needs "
        f"{tables / 2**30:.1f} GiB or more for HElib's own slot tables, beyond the {predicted / 2**30:.1f} GiB that "
        "are predicted for `evaluate`"
    )
