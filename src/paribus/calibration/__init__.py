"""Which parameters do the data support?"""

from .likelihoods import LogLikelihood, loglik
from .methods import calibrate
from .posterior import Posterior
from .results import Calibration, CalibrationError, PointFit

__all__ = ["Calibration", "CalibrationError", "LogLikelihood", "PointFit", "Posterior", "calibrate", "loglik"]
