"""Options and value types that several commands share."""

import click

from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer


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
