import numpy as np
import pytest

from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer


@pytest.mark.parametrize("value", [np.int64(128), np.uint8(128), np.float32(128), np.str_("2^7"), 128.0, "0x80"])
def test_whole_numbers(value):
    number = parse_integer(value, "n")
    assert (number, type(number)) == (128, int)


@pytest.mark.parametrize("value", [True, np.True_, np.float32(0.5), np.nan, np.inf, 2.0**60, None, "1.5"])
def test_anything_else_is_refused(value):
    with pytest.raises(InputError, match="n must be a whole number"):
        parse_integer(value, "n")
