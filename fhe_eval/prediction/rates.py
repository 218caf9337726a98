"""The rates of the cost model: those measured on this machine by `calibrate`, else the ones that we ship.

A probe of this processor scales the shipped rates. It multiplies all those of a back end by one number, and so changes
no ranking.
"""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np

from fhe_common.errors import InputError
from fhe_common.files import write_file
from fhe_common.machine import cache_folder, processor_tag
from fhe_eval.backends import registry
from fhe_eval.backends.model import Rates, Reals
from fhe_eval.prediction.profile import Work

MODEL_VERSION = 6  # rates from another version of the model are ignored
_SHIPPED_VARIABLE = "FHE_EXPLORER_SHIPPED_RATES"  # if set, predictions are the same on every machine

_adopted: dict[str, Rates] = {}


def _calibration_file(backend: str) -> Path:
    return cache_folder() / f"rates-{MODEL_VERSION}-{backend}-{processor_tag()}.json"


@cache
def _calibrated(backend: str) -> Rates | None:
    file = _calibration_file(backend)
    if os.environ.get(_SHIPPED_VARIABLE) or not file.exists():
        return None
    try:
        measured: Rates = json.loads(file.read_text())
        usable = all(0 <= measured[kind][work.name] < 1 for kind in registry.model(backend).rates() for work in Work)
    except (ValueError, KeyError, TypeError):
        usable = False
    if not usable:
        raise InputError(f"{file} is damaged; delete it, or run `calibrate --backend {backend}` again")
    return measured


def is_calibrated(backend: str) -> bool:
    return _calibrated(backend) is not None


@cache
def _scaled(backend: str) -> Rates:
    """Other libraries hardly use the vector units, so their time is taken to follow the engine's portable path."""
    model = registry.model(backend)
    if os.environ.get(_SHIPPED_VARIABLE):
        return model.rates()
    from fhe_eval.backends.builtin import probe  # late, since it loads the engine
    from fhe_eval.backends.builtin.backend import choose_instruction_set

    isa = choose_instruction_set(None) if model.chooses_isa else "portable"
    slowness = probe.slowness(isa)
    return {
        kind: {work: slowness * rate for work, rate in table.items()} for kind, table in model.rates_on(isa).items()
    }


def rate_table(backend: str) -> Rates:
    return _adopted.get(backend) or _calibrated(backend) or _scaled(backend)


def adopt_rates(tables: dict[str, Rates]) -> None:
    """For a child process whose predictions are ranked with its parent's. A probe of its own would scale them apart."""
    _adopted.update(tables)
    rates.cache_clear()


@cache
def rates(backend: str, kind: str) -> Reals:
    """Seconds for each unit of size, by Work."""
    table = rate_table(backend)[kind]
    return np.array([table[work.name] for work in Work])


def store_rates(backend: str, measured: Rates) -> Path:
    file = _calibration_file(backend)
    write_file(file, json.dumps(measured, indent=1))
    forget_rates()
    return file


def forget_rates() -> None:
    _calibrated.cache_clear()
    _scaled.cache_clear()
    rates.cache_clear()
