import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from enhdb.arrays import range_mask


@given(st.integers(0, 30), st.lists(st.tuples(st.integers(-5, 35), st.integers(0, 12)), max_size=8))
def test_a_mask_of_ranges_equals_brute_force(size, ranges):
    starts, lengths = np.array(ranges, int).reshape(-1, 2).T
    expected = [any(start <= place < start + length for start, length in ranges) for place in range(size)]
    assert range_mask(size, starts, starts + lengths).tolist() == expected
