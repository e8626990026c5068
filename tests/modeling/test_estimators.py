import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.svm import NuSVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from speechmotor.modeling.auto import MultiKernelSVR, Settings, Tuner, _Trial
from speechmotor.modeling.estimators.als import TreeSelectedSVR, boosting_gains, tree_gains
from speechmotor.modeling.estimators.base import add_subject_effect, correlations, fit_scaling, solve
from speechmotor.modeling.estimators.fitted import Kernel, embed
from speechmotor.modeling.estimators.parkinson import SearchedSVR

ESTIMATORS = [MultiKernelSVR(), TreeSelectedSVR(selector="tree"), SearchedSVR()]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@given(arrays(np.float32, (9, 3), elements=st.floats(width=32, allow_infinity=False) | st.just(np.nan)))
def test_any_values_give_finite_predictions(estimator, values):
    assert np.isfinite(estimator.fit(values[:7], np.arange(7)).predict(values)).all()


def test_trees_equal_exact_ones_where_binning_loses_nothing():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.permutation(np.arange(640) % 8) for _ in range(70)]).astype(np.float32)
    scores = values[:, 3] + 0.5 * values[:, 69] * (values[:, 20] > 3) + rng.normal(size=640)
    gains = boosting_gains(values, scores, rng)
    exact = GradientBoostingRegressor(random_state=0).fit(values, scores).feature_importances_
    np.testing.assert_allclose(gains / gains.sum(), exact, atol=1e-3)

    steps = 4.0 * (values[:, 3] > 4) + (values[:, 69] > 1)
    gains = tree_gains(values, steps, rng)
    exact = DecisionTreeRegressor(random_state=0).fit(values, steps).feature_importances_
    np.testing.assert_allclose(gains / gains.sum(), exact, atol=1e-9)


def test_a_full_tree_explains_all_the_variance():
    rng = np.random.default_rng(1)
    values, scores = rng.normal(size=(50, 200)).astype(np.float32), rng.normal(size=50)
    assert tree_gains(values, scores, rng).sum() == pytest.approx(50 * scores.var())


def test_als_is_libsvms_nu_svr_on_the_selected_z_scores():
    rng = np.random.default_rng(2)
    values = rng.normal(3, 5, size=(80, 300))
    scores = 100 + 8 * values[:, 0] + rng.normal(size=80)
    fitted = TreeSelectedSVR(selector="tree").fit(values[:60], scores[:60])
    selected = values[:, fitted.feature_importances_ > 0]
    z_scores = (selected - selected[:60].mean(axis=0)) / selected[:60].std(axis=0)
    mean, spread = scores[:60].mean(), scores[:60].std()
    plain = NuSVR(gamma="auto").fit(z_scores[:60], (scores[:60] - mean) / spread)
    np.testing.assert_allclose(
        fitted.predict(values[60:]), plain.predict(z_scores[60:]) * spread + mean, atol=0.1
    )


def test_scaling_and_correlation_follow_their_formulas():
    rng = np.random.default_rng(3)
    values, scores = rng.normal(5, 2, size=(40, 4)).astype(np.float32), rng.normal(size=40)
    values[:5, 1], values[:, 2], values[:, 3] = np.nan, 0.1, np.nan
    scaling = fit_scaling(values, np.inf)
    np.testing.assert_allclose(scaling.centre[:2], np.nanmean(values[:, :2], axis=0), rtol=1e-5)
    np.testing.assert_allclose(scaling.spread[:2], np.nanstd(values[:, :2], axis=0), rtol=1e-5)
    counts = rng.integers(1, 4, 40)
    found = correlations(scaling.z_scores(values), scores, counts * 1.0)
    assert found[0] == pytest.approx(
        np.corrcoef(values[:, 0].repeat(counts), scores.repeat(counts))[0, 1], abs=1e-5
    )
    assert found[2] == found[3] == 0


def test_a_missing_value_is_as_far_away_as_an_unknown_one():
    points, norms = embed(np.array([[np.nan, 1], [2, 0]], np.float32), np.full(2, 0.5, np.float32))
    expected_squared_distance = 0.25 * ((2**2 + 1) + 1**2)
    assert Kernel.RBF.of(points @ points.T, norms, norms)[0, 1] == pytest.approx(
        np.exp(-expected_squared_distance)
    )


def test_auto_is_not_held_back_by_useless_families():
    rng = np.random.default_rng(4)
    scores = rng.normal(size=400)
    values = rng.normal(size=(400, 1210))
    values[:, :10] += scores[:, None]
    blocks = np.repeat(np.arange(7), [10, *[200] * 6])
    together = MultiKernelSVR(blocks=blocks).fit(values[:80], scores[:80]).predict(values[80:])
    alone = MultiKernelSVR().fit(values[:80, :10], scores[:80]).predict(values[80:, :10])
    assert np.abs(together - scores[80:]).mean() < 1.15 * np.abs(alone - scores[80:]).mean()


@pytest.mark.parametrize(("error", "least", "most"), [(0.5, 0.005, 0.05), (0.38, 0.38, 0.62)])
def test_auto_leaves_its_default_for_a_better_candidate_and_seldom_for_a_lucky_one(error, least, most):
    rng, people, changes = np.random.default_rng(0), np.arange(60), []
    for _ in range(400):
        scores = rng.normal(size=60)
        trials = [
            _Trial(Settings(0.1, cost, 0.04), scores + rng.normal(0, spread, 60))
            for cost, spread in ((8, 0.5), (2, error))
        ]
        changes.append(Tuner([], scores, people)._best(trials, people)[0].settings.cost == 2)
    assert least < np.mean(changes) < most


@given(st.integers(0, 1000))
def test_a_subject_effect_gives_the_prediction_of_a_mixed_model(seed):
    rng = np.random.default_rng(seed)
    subjects, points = np.arange(12) // 2, rng.normal(size=(15, 8))
    scores = rng.normal(size=6)[subjects]
    kernel = np.exp(-0.1 * ((points[:, None] - points[:12]) ** 2).sum(axis=2))
    precision = np.linalg.inv(kernel[:12] + 0.3 * np.kron(np.eye(6), np.ones((2, 2))))
    mean = (precision @ scores).sum() / precision.sum()
    add_subject_effect(kernel[:12], subjects, 0.3)
    found = solve(kernel[:12], scores, None, cost=1e4, epsilon=0).predict(kernel[12:])
    np.testing.assert_allclose(found, mean + kernel[12:] @ precision @ (scores - mean), atol=0.01)


def test_auto_learns_from_changes_within_people_what_their_offsets_hide():
    rng, people = np.random.default_rng(0), np.arange(60) // 3
    severity = rng.normal(size=460)
    values = np.column_stack([severity, rng.normal(size=(460, 30)) + severity[:, None]])
    values[:60, 1:] = rng.normal(size=(20, 30))[people] + severity[:60, None]
    scores = severity[:60] + 0.5 * rng.normal(size=20)[people]
    found = MultiKernelSVR().fit(values[:60], scores, people).predict(values[60:])
    assert np.abs(found - severity[60:]).mean() < 0.3


def test_auto_follows_a_curved_link_in_a_large_cohort():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 3))
    scores = np.sin(2 * values[:, 0])
    found = MultiKernelSVR().fit(values[:300], scores[:300]).predict(values[300:])
    assert np.abs(found - scores[300:]).mean() < 0.07


def test_a_feature_that_few_sessions_have_gets_little_weight():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=64)
    values = rng.normal(size=(64, 20)) + 0.5 * scores[:, None]
    values[6:, 0] = np.nan
    weights = MultiKernelSVR().fit(values, scores).feature_weights_
    assert weights[0] < 0.1 * weights[1:].mean()
