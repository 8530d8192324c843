"""One law's calibration: its pooled fit, its drivers' own, and their errors on drivers that were held out."""

from typing import Any

import numpy as np

from drive_il.calibration.laws import Fitter
from drive_il.calibration.pairs import Pairs
from drive_il.evaluation.scores import mean_interval

KEPT_DRIVERS = 1000  # for traffic to be drawn from
QUANTILES = (0.1, 0.5, 0.9)


def calibrate_law(law: str, training: Pairs, test: Pairs) -> dict[str, Any]:
    """An error is the root mean square of the gap's, in metres, averaged over the pairs."""
    fitter, units = Fitter(law), np.unique(test.drivers, return_inverse=True)[1]
    pooled = fitter.pooled(training)
    pull, (earlier, later) = fitter.best_pull(training, pooled), test.halves()
    own = fitter.values(fitter.each(training, pooled, pull))
    errors = {
        "usual": fitter.errors(test, fitter.usual),
        "pooled": fitter.errors(test, pooled),
        "later_usual": fitter.errors(later, fitter.usual),
        "later_pooled": fitter.errors(later, pooled),
        "later_own": fitter.errors(later, fitter.each(earlier, pooled, pull)),
    }
    kept = np.random.default_rng(0).permutation(len(own))[:KEPT_DRIVERS]
    return {
        "law": law,
        "pooled": dict(zip(fitter.names, fitter.values(pooled).tolist(), strict=True)),
        "spread": dict(zip(fitter.names, np.quantile(own, QUANTILES, axis=0).T.tolist(), strict=True)),
        "pull": pull,
        "training_error": float(fitter.errors(training, pooled).mean()),
        "training_collision_rate": float(fitter.simulate(training, pooled).collided.mean()),
        "errors": {name: float(values.mean()) for name, values in errors.items()},
        "intervals": {name: mean_interval(values.tolist(), units) for name, values in errors.items()},
        "collision_rate": float(fitter.simulate(test, pooled).collided.mean()),
        "drivers": dict(zip(fitter.names, own[np.sort(kept)].T.round(5).tolist(), strict=True)),
    }
