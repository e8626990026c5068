"""Recipe `als`: selection by a tree or by boosting, z-scores, then nu-SVR with an RBF kernel."""

import numpy as np

from speechmotor.modeling.estimator import Fit, KernelRegressor, fit_machine, fit_scaling, imputed
from speechmotor.modeling.folds import MOST_PHRASES_EACH
from speechmotor.modeling.machine import Kernel
from speechmotor.modeling.trees import boosting_gains, tree_gains
from speechmotor.schemas.arrays import F32, F64, Ints
from speechmotor.schemas.features import Columns

_GAINS = {"boosting": boosting_gains, "tree": tree_gains}
_Z_LIMIT = 1000.0  # the paper does not clip; this only keeps squares finite


class TreeSelectedSVR(KernelRegressor):
    """The ALS paper's model. `selector` is "boosting" or "tree"; every feature that it uses is kept."""

    _most_rows_each = MOST_PHRASES_EACH

    def __init__(self, *, selector: str = "boosting", random_state: int = 0) -> None:
        self.selector = selector
        self.random_state = random_state

    def _fit(self, values: F32, scores: F64, subjects: Ints) -> Fit:
        scaling = fit_scaling(values, _Z_LIMIT)
        rng = np.random.default_rng(self.random_state)
        importances = _GAINS[self.selector](imputed(scaling.z_scores(values)), scores, rng)
        selected = np.flatnonzero(importances)
        machine = fit_machine(
            values,
            scores,
            None,
            blocks=[selected],
            block_weights=np.ones(1),
            scaling=scaling,
            gain=np.full(values.shape[1], max(len(selected), 1) ** -0.5, np.float32),  # gamma = 1 / features
            kernel=Kernel.RBF,
            cost=1.0,
            epsilon=None,
        )
        return Fit(machine, importances)


def build(columns: Columns, *, selector: str, seed: int) -> TreeSelectedSVR:
    return TreeSelectedSVR(selector=selector, random_state=seed)
