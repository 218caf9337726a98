"""Options and value types that several commands share."""

import math

import click

from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer, parse_size


class Integer(click.ParamType[int]):
    """A whole number in a range, typed as 128, 30_269 or 2^20."""

    name = "integer"

    def __init__(self, least: int | None = None, most: int | None = None) -> None:
        self.least, self.most = least, most

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> int:
        what = param.opts[0] if param else "the value"
        number = parse_integer(value, what)
        if self.least is not None and number < self.least:
            raise InputError(f"{what} must be at least {self.least}, not {number}")
        if self.most is not None and number > self.most:
            raise InputError(f"{what} must be at most {self.most}, not {number}")
        return number


class Size(click.ParamType[int]):
    """A number of bytes, typed as 512MB or 2.5 GB."""

    name = "size"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return parse_size(value, param.opts[0] if param else "the value")


class Seconds(click.ParamType[float]):
    name = "seconds"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            seconds = float(str(value))
        except ValueError:
            seconds = math.nan
        if not (seconds > 0 and math.isfinite(seconds)):
            raise InputError(f"{param.opts[0] if param else 'the value'} must be a time above 0, in seconds")
        return seconds


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


format_option = click.option(
    "--format", "output_format", type=choice("table", "json", "csv"), default="table", help="How to print results."
)
estimate_option = click.option(
    "--estimate",
    type=choice("helib", "lwe", "min"),
    default="min",
    show_default=True,
    help="The lattice estimate that a security requirement uses.",
)
backend_option = click.option(
    "--backend",
    type=choice("helib", "builtin", "seal"),
    help="The library that runs the circuit.  [default: helib where installed, else builtin]",
)
spare_bits_option = click.option(
    "--spare-bits", type=Integer(0, 20_000), default=0, help="Capacity to leave for your own computation."
)
spare_depth_option = click.option(
    "--spare-depth", type=Integer(0, 1000), default=0, help="Or: multiplications in a row to leave room for."
)
design_security_option = click.option(
    "--security", type=Integer(1, 512), help="Lattice security in bits.  [default: 128, or the design's if higher]"
)
objective_option = click.option(
    "--objective",
    type=choice("throughput", "latency"),
    default="throughput",
    show_default=True,
    help="The least time for each bit, or for one run.",
)
packing_option = click.option("--packing", help="packed, packed-WIDTH or sliced.  [default: the best]")
m_max_option = click.option("--m-max", type=Integer(3, 2**20), help="The largest m to try.  [default: 140000]")
max_memory_option = click.option("--max-memory", type=Size(), help="Such as 8GB.  [default: what is free now]")
max_key_size_option = click.option(
    "--max-key-size", type=Size(), help="Memory for evaluation keys; fewer keys mean more key switches.  [default: 2GB]"
)
