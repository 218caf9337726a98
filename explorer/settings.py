"""The table of settings. A row makes a flag and a Python keyword of each command that it names, and for `explore`
a key of study files too. The manual's reference lists the same rows, and `explorer.keywords` their types.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from explorer import values as kinds
from explorer.values import FOLDER, LOG2, NAMES, SECONDS, SIZE, SPACE, SWITCH, TEXT, Kind, one_of, real, several, whole
from fhe_common.errors import unknown
from fhe_eval.backends import registry
from fhe_eval.rings.security import ESTIMATES
from fhe_eval.timing.application import Function
from search.parameters.requirements import Objective, Requirements, RingKinds

_SINGULAR = {"families": "family", "spaces": "space"}  # a repeated flag names one value each time


class Setting(NamedTuple):
    name: str
    commands: str
    kind: Kind
    default: Any  # None: there is none, or `meaning` says what it depends on
    meaning: str

    @property
    def flag(self) -> str:
        return f"--{_SINGULAR.get(self.name, self.name).replace('_', '-')}"


MOST_SECURITY = 512
_FITS, _SERVES = "explore fit evaluate advise", "explore fit advise"
_LIMITED, _ONE_JOB = f"{_FITS} export", "fit evaluate advise export"
_M, _COUNT, _KEYS = whole(3, 2**20), whole(1, 2**20), whole(1, 2**30)
_BACKEND, _OBJECTIVE = one_of(registry.NAMES), one_of(get_args(Objective))
_LATTICE = whole(1, MOST_SECURITY)
_MODEL = one_of(("known-plaintext", "chosen-plaintext", "chosen-ciphertext"))

SETTINGS = (
    Setting("name", "explore", TEXT, "", "The report takes this as its title"),
    Setting("security", "explore", whole(1, 256), 128,
            "Require this many bits of security, of the cipher and of the lattice. Levels below 80 are for toys"),
    Setting("security", "fit evaluate", _LATTICE, None,
            "Require this many bits of lattice security. The default is 128, or the design's level if that is higher"),
    Setting("security", "advise", whole(1, 256), 128,
            "Require this many bits of security, of the cipher's claim and of the lattice"),
    Setting("security", "rings", whole(0, 2**20), None,
            "List only the rings in which the modulus chain has this many bits of security"),
    Setting("security", "analyze", whole(1, 1024), None,
            "Judge the design at this level, in bits. The default is the design's own"),
    Setting("estimate", f"{_FITS} rings", one_of(ESTIMATES), "min",
            "Rate lattice security by HElib's formula, by a curve fitted to the lattice estimator (lwe), or by the "
            "lower"),
    Setting("estimate", "export", one_of(ESTIMATES), None,
            "Rate lattice security by this estimate. The default is the study's, or else min, the lower of the two"),
    Setting("insecure", "explore evaluate export", SWITCH, False,
            "Allow rings below the level, and more data than a key may encrypt. The results are marked as insecure"),
    Setting("spare_bits", "explore", whole(0, 20_000), 200,
            "Leave this many bits of capacity for your own computation. If only a spare depth is given, the default "
            "is 0"),
    Setting("spare_bits", "fit evaluate export advise", real(0, 20_000), 0,
            "Leave this many bits of capacity for your own computation"),
    Setting("spare_depth", _LIMITED, whole(0, 1000), 0,
            "Leave capacity for this many multiplications in a row, if that is more than the spare bits"),
    Setting("margin", "explore", whole(0, 32), 2,
            "A searched design must keep this many rounds beyond the best attack tried. A published cipher needs at "
            "most 1"),
    Setting("margin_bits", "explore", whole(0, 512), 24,
            "Every attack on all rounds of a searched design must cost this many bits more than the level"),
    Setting("log2_layers", "explore", whole(0, 1024), 62,
            "Drawn rotations must offer at least 2^N different linear layers"),
    Setting("max_latency", "explore", SECONDS, None,
            "Limit the predicted time for the whole message. By default one batch may take 120 seconds or more"),
    Setting("max_latency", "fit evaluate export advise", SECONDS, None,
            "Limit the predicted time for the whole message"),
    Setting("max_memory", "explore", SIZE, None,
            "Limit the predicted memory. The default is 8GB, and more above 128 bits"),
    Setting("max_memory", "fit evaluate advise reproduce", SIZE, None,
            "Limit the memory, as in 8GB. The default is what is free now"),
    Setting("max_memory", "export", SIZE, None, "Limit the predicted memory. By default there is no limit"),
    Setting("max_key_size", _LIMITED, SIZE, None,
            "Limit the evaluation keys in memory. The default is 2GB, or half the memory if that is less"),
    Setting("message_size", f"{_SERVES} export", kinds.BYTES, None,
            "Rank by the time for a message of this size, such as 200B or 64kB"),
    Setting("max_keys", "explore advise", _KEYS, 1, "Allow this many independent symmetric keys"),
    Setting("max_keys", "fit evaluate export", _KEYS, None,
            "Allow this many independent symmetric keys. By default each block of a batch may have its own"),
    Setting("max_upload", _LIMITED, kinds.BYTES, None,
            "Limit all that the client sends: the ciphertext, and every kind of key"),
    Setting("max_setup_upload", _LIMITED, SIZE, None,
            "Limit what the client sends once: its encrypted symmetric key and the evaluation keys"),
    Setting("max_encrypted_key", _LIMITED, SIZE, None, "Limit the size of the encrypted symmetric key"),
    Setting("message_size", "evaluate", kinds.BYTES, None,
            "Transcipher a random message of this size. The default is one full batch"),
    Setting("clients", "fit evaluate advise", _COUNT, 1,
            "This many clients share the batches, each with its own key, nonce and message"),
    Setting("direct_key", "fit evaluate", SWITCH, False, "Send the key's ciphertexts one by one, with no expansion"),
    Setting("record_bits", "advise", whole(1, 4096), None,
            "Give each record of this many bits a plaintext element of its own, so that the server can compute on it"),
    Setting("spaces", "explore", several(SPACE), (),
            "Search for results whose slots hold this field: 2 (the default), 2^16 or 65537. It may be repeated"),
    Setting("space", _ONE_JOB, SPACE, None, "The slots of the result hold the field of this size: 2, 2^16 or 65537"),
    Setting("compute", _ONE_JOB, kinds.FUNCTION, None, "The server goes on to apply this function to the data"),
    Setting("families", "explore", NAMES, (),
            "Search this family, from the library or as FILE.py:name, in place of the default ones. It may be "
            "repeated"),
    Setting("compare", "explore", NAMES, (), "Add this design at its best fit, and time it. It may be repeated"),
    Setting("baseline", "explore", TEXT, None, "Give speed-ups over this design. The default is fasta at m = 30269"),
    Setting("baseline_m", "explore", _M, None, "Run the baseline on this ring. The default is its best fit"),
    Setting("m", "explore fit evaluate export", whole(), None, "Use only the m-th cyclotomic ring"),
    Setting("m", "rings", several(whole()), (), "Describe the m-th cyclotomic ring. It may be repeated"),
    Setting("rings", _SERVES, one_of(get_args(RingKinds)), "cyclotomic",
            "Search these kinds of ring. Subrings are outside the HE standard"),
    Setting("subring", "evaluate export rings", SWITCH, False,
            "Use the subring that the Frobenius map fixes, which is outside the HE standard"),
    Setting("m_max", _LIMITED, whole(3, 2**22), None,
            "Try rings up to this m. The default is 140000, and 2^22 for subrings"),
    Setting("m_max", "rings", whole(), None, "List rings up to this m. With any filter, the default is all of them"),
    Setting("bits", "evaluate export", whole(1), None,
            "Give the ciphertext modulus at least this many bits, as HElib's parameter of this name does"),
    Setting("c", "evaluate export", whole(1), None,
            "Split a key switch into this many digits, as HElib's parameter of this name does"),
    Setting("parameter_set", "fit evaluate", TEXT, None,
            "Under TFHE or FHEW, use the parameter set that has this name in OpenFHE, such as TOY"),
    Setting("packing", "fit evaluate export", TEXT, None,
            "Lay the state out as packed, packed-W or sliced; a suffix -xN puts N elements in each slot. The default "
            "is the best"),
    Setting("objective", "fit evaluate", _OBJECTIVE, "throughput",
            "Seek the least time for each bit (throughput), or for one batch (latency)"),
    Setting("limit", "fit", whole(1), 10, "List at most this many fits"),
    Setting("limit", "advise", whole(1), 5, "List this many ciphers, and one more if none of them can be recommended"),
    Setting("trial", "fit", SWITCH, False,
            "Run the best few fits, and list those that really leave the spare capacity"),
    Setting("candidates", "explore", whole(1, 200_000), 10_000, "Rank about this many ciphers of each family"),
    Setting("solver_time", "explore", whole(0, 10**7), None,
            "Give this many seconds to checks that the verdict does not need. The default is 20, or 5 if nothing is "
            "timed"),
    Setting("solver_time", "export", whole(0, 10**7), 10,
            "Give this many seconds to the solvers behind the paper's table of attacks"),
    Setting("solver_time", "analyze", whole(0, 10**7), None,
            "Give this many seconds, in all, to checks that the verdict does not need. By default each has its own "
            "limit"),
    Setting("effort", "explore", whole(1, 256), 16,
            "Before a design is recommended, judge it again with searches that look this many times as far"),
    Setting("study", "export", FOLDER, None, "Take the parameters, attacks and timings from the study in this folder"),
    Setting("measure", "explore", whole(0, 1000), 3,
            "Time the best N designs, and those that they are compared with. With 0, nothing is timed"),
    Setting("backend", f"{_FITS} calibrate reproduce", _BACKEND, None,
            "Use this FHE library. The default is helib where it is installed, and else builtin"),
    Setting("schedule", "evaluate", one_of(("tuned", "plain")), "tuned",
            "A plain schedule makes one call for each operation, with HElib's usual keys. A tuned one is optimised"),
    Setting("threads", "explore evaluate", whole(1, 256), 1, "Each timing uses this many threads"),
    Setting("isa", "evaluate", one_of(("ifma", "avx2", "portable")), None,
            "Make the built-in engine use this instruction set"),
    Setting("repeat", "evaluate", whole(1, 1000), 1, "Time this many nonces, and report the median"),
    Setting("seed", "explore evaluate", whole(0, 2**64 - 1), None,
            "With a seed, everything but the times is the same in each run"),
    Setting("time_limit", "explore", SECONDS, 7200.0, "Stop a timing that takes longer than this"),
    Setting("time_limit", "evaluate", SECONDS, 7200.0, "Stop the run if it takes longer than this"),
    Setting("p", "rings", whole(), 2, "Use this plaintext prime"),
    Setting("r", "rings", whole(), 1, "The plaintext modulus is p^r"),
    Setting("bits", "rings", whole(), 300,
            "Give the ciphertext modulus at least this many bits, as HElib's parameter of this name does"),
    Setting("c", "rings", whole(), 3,
            "Split a key switch into this many digits, as HElib's parameter of this name does"),
    Setting("log2_modulus", "rings", real(2, 10**5), None,
            "Rate a total modulus of this many bits, in place of HElib's chain"),
    Setting("bootstrap", "rings", SWITCH, False,
            "List only the rings in which HElib can bootstrap, each with the context that does so"),
    Setting("key_weight", "rings", _COUNT, None, "Assume a sparse secret key with this many non-zero coefficients"),
    Setting("slots", "rings", _COUNT, None, "List only the rings with exactly this many slots"),
    Setting("min_slots", "rings", _COUNT, None, "List only the rings with at least this many slots"),
    Setting("odd_slots", "rings", SWITCH, False, "List only the rings with an odd number of slots"),
    Setting("field_degree", "rings", _COUNT, None, "List only the rings whose slots contain GF(p^N)"),
    Setting("limit", "rings", whole(0), None,
            "List at most this many rings, or all with 0. The default is 200 in a table, and else 10000"),
    Setting("details", "rings", SWITCH, False,
            "Add the depth and HElib's ContextBuilder line to each ring, as for a single ring"),
    Setting("check", "analyze", NAMES, (), "Run only this check. It may be repeated, or list several with commas"),
    Setting("rounds", "analyze", whole(1), None, "Attack this many rounds"),
    Setting("direction", "analyze", one_of(("encrypt", "decrypt")), None,
            "Attack only this direction. The default is each that tells something"),
    Setting("start", "analyze", whole(1), None,
            "Sum the trails that start at this input difference or mask, such as 0x40"),
    Setting("end", "analyze", whole(1), None, "Sum the trails that end at this output difference or mask"),
    Setting("solver", "analyze", TEXT, None,
            "Use cadical, cryptominisat, highs or gurobi. By default each check chooses"),
    Setting("time_limit", "analyze", real(0, 10**7), None,
            "Give each check this many seconds. By default each has a limit of its own"),
    Setting("model", "analyze", _MODEL, None,
            "Assume this attacker. The default is the strongest that the design's claim covers"),
    Setting("data_limit", "analyze", LOG2, None,
            "The attacker sees 2^LOG2 blocks under one key. The default is the design's own limit"),
    Setting("omega", "analyze", real(2, 3), 2.0, "Solving for U unknowns costs U^omega, where omega is from 2 to 3"),
    Setting("keys", "analyze", whole(1), 1, "This many independent keys run under the same public values"),
    Setting("effort", "analyze", whole(1, 256), 1,
            "The searches for linear hulls and light masks look this many times as far"),
    Setting("export", "analyze", FOLDER, None, "Write the solvers' models to this folder"),
    Setting("seed", "analyze", whole(0, 2**64), 0, "Draw the keys, nonces and sampled layers from this seed"),
)  # fmt: skip


def settings_of(command: str) -> dict[str, Setting]:
    return {each.name: each for each in SETTINGS if command in each.commands.split()}


def setting_name(key: str, command: str = "explore") -> str:
    """`Spare-Bits` is `spare_bits`; and where the command repeats them, `family` is `families` and `space` `spaces`."""
    name = re.sub(r"[-\s]+", "_", key.strip().lower())
    return next((each for each in settings_of(command) if _SINGULAR.get(each) == name), name)


def read_settings(command: str, given: Mapping[str, object]) -> dict[str, Any]:
    """Every setting of the command, checked. What is left out, or None, takes its default."""
    known = settings_of(command)
    values = {name: each.default for name, each in known.items()}
    for key, value in given.items():
        if (name := setting_name(key, command)) not in known:
            raise unknown("setting", key, known)
        if value is not None:
            plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers as Python's
            values[name] = known[name].kind.read(plain, name)
    return values


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What `explore`, `advise`, `fit`, `evaluate` or `export` is asked. A field is the row of its name.

    The defaults here are neutral. They stand where a command lacks the row, or where the row has no default.
    """

    name: str = ""
    security: int = 0
    estimate: str = ""
    insecure: bool = False
    spare_bits: float = 0
    spare_depth: int = 0
    margin: int = 0
    margin_bits: int = 0
    log2_layers: int = 0
    max_latency: float | None = None
    max_memory: int | None = None
    max_key_size: int | None = None
    message_size: int | None = None
    max_keys: int | None = None
    max_upload: int | None = None
    max_setup_upload: int | None = None
    max_encrypted_key: int | None = None
    clients: int = 1
    direct_key: bool = False
    record_bits: int | None = None
    spaces: tuple[int, ...] = ()
    space: int | None = None
    compute: Function | None = None
    families: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    baseline: str | None = None
    baseline_m: int | None = None
    m: int | None = None
    rings: RingKinds = "cyclotomic"
    subring: bool = False
    m_max: int | None = None
    bits: int | None = None
    c: int | None = None
    parameter_set: str | None = None
    packing: str | None = None
    objective: Objective = "throughput"
    limit: int = 1
    trial: bool = False
    candidates: int = 0
    solver_time: int | None = None
    effort: int = 1
    study: Path | None = None
    measure: int = 0
    backend: str = ""
    schedule: str = "tuned"
    threads: int = 1
    isa: str | None = None
    repeat: int = 1
    seed: int | None = None
    time_limit: float = math.inf

    @classmethod
    def read(cls, command: str, given: Mapping[str, object]) -> Self:
        return cls(**{name: value for name, value in read_settings(command, given).items() if value is not None})

    @property
    def fixes_parameters(self) -> bool:
        return bool(self.m or self.bits or self.c or self.packing)

    def usual_backend(self) -> str:
        """The one asked for; else the default, or one that has subrings if they are asked for."""
        if not self.backend and any(self.requirements().ring_kinds):
            return next(name for name in registry.MODELS if registry.model(name).subrings)
        return self.backend or registry.default_backend()

    def requirements(self) -> Requirements:
        return Requirements(
            security=self.security,
            estimate=self.estimate or "min",
            spare_bits=self.spare_bits,
            spare_depth=self.spare_depth,
            max_latency=self.max_latency,
            max_memory=self.max_memory,
            max_key_bytes=self.max_key_size,
            m=self.m,
            m_max=self.m_max,
            rings="subring" if self.subring else self.rings,
            message_size=self.message_size,
            clients=self.clients,
            max_keys=self.max_keys,
            max_upload=self.max_upload,
            max_setup_upload=self.max_setup_upload,
            max_encrypted_key=self.max_encrypted_key,
            insecure=self.insecure,
            direct_key=self.direct_key,
        )
