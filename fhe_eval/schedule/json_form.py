"""A schedule as JSON, its circuit included. A record is written {"its type": [its constructor's arguments]}."""

import json
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, get_args

import numpy as np

from ciphers.model import circuit, domain
from fhe_eval.schedule import packing, plain, steps

_RECORDS = (
    *(circuit.Circuit, circuit.Node, circuit.Layer, circuit.Op, circuit.Source, domain.Domain, range),
    *(steps.Schedule, steps.Step, steps.Move, packing.Packing),
    *get_args(circuit.Attribute | plain.Plain | steps.Operation),
)
_CONSTRUCTORS = {record.__name__: record for record in _RECORDS} | {"ndarray": np.array}


def to_json(schedule: steps.Schedule) -> str:
    return json.dumps(_written(schedule))


def from_json(text: str) -> steps.Schedule:
    schedule: steps.Schedule = _read(json.loads(text))
    return schedule


def _written(value: Any) -> Any:
    match value:
        case np.ndarray():
            return {"ndarray": [value.tolist(), value.dtype.name]}
        case range():
            return {"range": [value.start, value.stop]}
        case Enum():
            return {type(value).__name__: [value.value]}
        case tuple():
            items = [_written(item) for item in value]
            return items if type(value) is tuple else {type(value).__name__: items}
        case _ if is_dataclass(value):
            return {type(value).__name__: [_written(getattr(value, field.name)) for field in fields(value)]}
    return value.item() if isinstance(value, np.generic) else value


def _read(value: Any) -> Any:
    if isinstance(value, dict):
        ((name, arguments),) = value.items()
        return _CONSTRUCTORS[name](*_read(arguments))
    return tuple(map(_read, value)) if isinstance(value, list) else value
