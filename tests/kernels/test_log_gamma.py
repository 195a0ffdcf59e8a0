import numpy as np
import pytest
from scipy import special

from paribus.kernels.maths.lanes import LANE_KERNELS, apply_kernel

SIZES = np.repeat(np.r_[1e-9, 0.3, 1:40:1.7, 1e3, 1e7, 1e12], 2)


@pytest.mark.parametrize("name", ["xlogy", "gammaln"])
def test_against_scipy(name):
    values = np.r_[0, SIZES, np.nan]
    arguments = (values,) if name == "gammaln" else (values[:, None], values)
    expected = getattr(special, name)(*arguments)
    assert apply_kernel(LANE_KERNELS[name], *arguments) == pytest.approx(expected, rel=1e-13, abs=1e-15, nan_ok=True)


def test_log_beta_keeps_its_digits_where_the_log_gammas_cancel():
    """B(k, b) is (k - 1)! over b (b + 1) ... (b + k - 1)."""
    for k in (1, 2, 14, 16, 300):
        exact = special.gammaln(k) - np.log(SIZES[:, None] + np.arange(k)).sum(axis=1)
        for arguments in ((k, SIZES), (SIZES, k)):
            assert apply_kernel(LANE_KERNELS["betaln"], *arguments) == pytest.approx(exact, rel=1e-12, abs=1e-11)
