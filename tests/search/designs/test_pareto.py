from hypothesis import given
from hypothesis import strategies as st

from search.designs.pareto import pareto_front


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=60))
def test_the_front_is_that_of_brute_force(points):
    def dominated(point):
        return any(other != point and all(a <= b for a, b in zip(other, point, strict=True)) for other in points)

    assert pareto_front(points) == [not dominated(point) for point in points]
