import numpy as np
import pytest

from paribus.numerics.intervals import margin, one_sided_margin


def test_margins_match_a_printed_table_of_students_t():
    assert margin(np.array([1.0, 2.0, 1.0]), np.array([1, 10, 1])) == pytest.approx([12.706, 4.456, 12.706], abs=1e-3)
    assert margin(1.0, 30, 0.99) == pytest.approx(2.750, abs=1e-3)
    assert one_sided_margin(1.0, np.array([5, 5]), np.array([0.05, 0.001])) == pytest.approx([2.015, 5.893], abs=1e-3)
    assert np.isnan(margin(1.0, 0))
