"""Taking simulation noise out of results that also vary for a reason, such as their parameters."""

import numpy as np

__all__ = ["without_noise"]

_NEGLIGIBLE = 1e-12  # an eigenvalue of a matrix of correlations


def without_noise(values: np.ndarray, noise: np.ndarray, all_from: float = 1.0) -> np.ndarray:
    """The rows of `values`, moved toward their mean until their covariance is less by `noise`, or as far as it goes.

    Both may be stacks of matrices. A direction is all noise if that share of its variance is `all_from` or more.

    >>> without_noise(np.array([[-5.0], [0.0], [5.0]]), np.array([[16.0]])).ravel().round(9)
    array([-3.,  0.,  3.])
    """
    centred = values - values.mean(axis=-2, keepdims=True)
    covariance = _turned(centred) @ centred / (values.shape[-2] - 1)
    scale = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))[..., None]
    scale = np.where(scale > 0, scale, 1)
    sizes, axes = np.linalg.eigh(covariance / scale / _turned(scale))
    roots = np.sqrt(np.where(sizes > _NEGLIGIBLE, sizes, 0))[..., None, :]
    # In the coordinates that `there` leads to, the covariance is the identity, and so the noise is a share.
    there, back = axes / np.where(roots > 0, roots, np.inf) / scale, _turned(axes * roots * scale)
    shares, directions = np.linalg.eigh(_turned(there) @ noise @ there)
    removed = 1 - np.sqrt(1 - np.where(shares < all_from, shares.clip(0), 1))[..., None, :]
    return values - centred @ (there @ (directions * removed) @ _turned(directions) @ back)


def _turned(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)
