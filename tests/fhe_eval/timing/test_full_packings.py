"""Several elements in a slot: the basis against the slot encoder, and whole runs against the clear evaluator."""

import numpy as np
import pytest

from ciphers.design import Design
from ciphers.model.domain import prime_field
from ciphers.registry import load_design
from fhe_common.errors import InputError
from fhe_eval.backends import registry
from fhe_eval.prediction.predict import predicted_capacity
from fhe_eval.rings.ring import ring
from fhe_eval.rings.slot_basis import SlotBasis
from fhe_eval.rings.slots import SlotEncoder
from fhe_eval.schedule.packing import find_packing
from fhe_eval.timing.protocol import transcipher
from search.parameters.fit import fit
from search.parameters.requirements import Requirements


@pytest.mark.parametrize(
    ("m", "p", "r", "modulus"), [(31, 2, 1, 0), (73, 2, 32, 0), (255, 2, 1, 0b111), (64, 7, 2, 0), (70, 3, 1, 0)]
)
def test_split_undoes_join(m, p, r, modulus):
    on = ring(m, p)
    encoder, rng = SlotEncoder(on, r, modulus), np.random.default_rng(m)
    basis = SlotBasis(on, p**r, encoder.degree)
    values = rng.integers(p ** (r * encoder.degree), size=(on.d // encoder.degree, on.slots, 1))
    parts = basis.split(basis.join([encoder.encode(each) for each in values]))
    assert np.array_equal([encoder.decode(part) for part in parts], values)


RUNS = [
    ("lwr-sym:k=8,n=6,log_p=16,log_q=32", "packed-x5", 31, 5),
    ("lwr-sym:k=8,n=6,log_p=2,log_q=5,extract=1", "packed-x5", 31, 5),
    ("rlwr-sym:k=4", "sliced-x9", 73, 72),
    ("lpn-c:k=8,u=6,rounds=1", "packed-6-x5", 31, 5),
    ("rlpn-c:k=16,rounds=0", "sliced-x7", 127, 126),
    ("fasta:s=9,b=3,rounds=2", "packed-x7", 127, 14),
    ("yu2x-8:rounds=1", "sliced-x2", 257, 32),
    (Design(prime_field(7), 8, encrypt=lambda c: c.key(3) * c.data(3)), "sliced-x8", 64, 32),
]


@pytest.mark.parametrize("backend", ["builtin", "helib"])
@pytest.mark.parametrize(("design", "packing", "m", "blocks"), RUNS, ids=[each[1] for each in RUNS])
def test_every_element_comes_back(design, packing, m, blocks, backend):
    if why := registry.unavailable(backend):
        pytest.skip(why)
    design = load_design(design) if isinstance(design, str) else design
    plan = fit(design, Requirements(0, spare_bits=30), backend, packing=packing, m=m)[0].plan
    assert plan.lanes == plan.symmetric_keys == blocks
    (result,) = transcipher(plan, 1, None, 1, 7, None).passes  # it raises on any difference
    assert result.capacity >= predicted_capacity(plan)


def test_the_ring_must_have_slots_of_that_degree():
    design, wanted = load_design("lwr-sym:k=8,n=6"), Requirements(0, m_max=200)
    assert {each.plan.ring.d for each in fit(design, wanted, "builtin", packing="packed-x7")} == {7}
    with pytest.raises(InputError, match="degree 7, and those of m = 31 have degree 5"):
        fit(design, wanted, "builtin", packing="packed-x7", m=31)
    with pytest.raises(InputError, match="2 to 64"):
        find_packing(design, "packed-x65")
