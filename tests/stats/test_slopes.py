import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from benchmarks.accuracy.statistics import covered
from benchmarks.simulated_tables import table_of, trial
from speechmotor.schemas.errors import InputError, UsageError
from speechmotor.stats.inference import people_per_arm
from speechmotor.stats.slopes import fit_slopes
from speechmotor.stats.table import Outcome
from speechmotor.study.questions.sessions import session_table


def codes(result):
    return [note.code for note in result.notes]


def test_estimates_agree_with_statsmodels():
    result = fit_slopes(trial(np.random.default_rng(0), 20), by="arm")
    frame = pd.DataFrame(vars(result.courses[0]))
    fit = smf.mixedlm("values ~ groups * months", frame, groups="subjects", re_formula="~months").fit()
    a, _, difference = result.rows
    assert (difference.group, difference.earlier, difference.later) == ("difference", "a", "b")
    expected = fit.params[["Intercept", "months", "groups[T.b]:months"]]
    assert [a.baseline, a.per_month, difference.per_month] == approx(list(expected), rel=1e-3)


def test_with_the_same_visits_for_all_it_is_a_t_test_of_each_persons_slope():
    rng, months = np.random.default_rng(1), np.array([0, 2, 6, 12])
    values = rng.normal(30, 4, (14, 1)) + rng.normal(-1, 0.5, (14, 1)) * months + rng.normal(size=(14, 4))
    person = np.repeat(np.arange(14), 4)
    table = table_of(person, values, np.tile(months * 30.44, 14) + 100 * person, arm=person // 7)
    first, _, difference = fit_slopes(table, by="arm").rows
    own = np.polyfit(months, values.T, 1)[0]
    for row, test in (
        (first, stats.ttest_1samp(own[:7], 0)),
        (difference, stats.ttest_ind(own[7:], own[:7], equal_var=False)),
    ):
        assert (row.low, row.high, row.p) == approx((*test.confidence_interval(), test.pvalue))
    assert first.sensitivity == approx(-own[:7].mean() / own[:7].std(ddof=1))


@given(st.integers(0, 999), st.sampled_from([1e-7, 1, 1e5]))
def test_units_order_and_repeats_on_one_day_change_no_p(seed, unit):
    rng = np.random.default_rng(seed)
    table = trial(rng, 10)
    rows = rng.permutation(np.r_[: len(table.days), :9])
    person, arm = np.array(table.subjects)[rows], np.array(table.fields["arm"])[rows]
    other = table_of(person, unit * (table.values[rows] + 1000), table.days[rows] + 19000, arm=arm)
    assert fit_slopes(other, by="arm").rows[2].p == approx(fit_slopes(table, by="arm").rows[2].p, abs=1e-4)


def test_intervals_hold_with_eight_people_an_arm():
    rng = np.random.default_rng(2)
    fits = [fit_slopes(trial(rng, 8, measures=5), by="arm").rows for _ in range(80)]
    assert 0.93 <= np.mean([inside for rows in fits for inside in covered(rows, [-1, -0.7, 0.3] * 5)]) <= 0.97


@pytest.mark.parametrize("effect", [0.1, 0.4, 1.0])
def test_trial_size_is_the_least_that_has_the_power(effect):
    size, power = people_per_arm(effect, 0.9), TTestIndPower().power
    assert power(effect, size - 1, 0.05) < 0.9 <= power(effect, size, 0.05)


def test_measures_are_ranked_beside_the_scale_also_through_pickling_workers():
    rng = np.random.default_rng(3)
    table = trial(rng, 40, (-1.0,))
    noise = rng.normal(size=(len(table.days), 4))
    outcomes = (Outcome("", "alsfrs_r", "points", True), *(Outcome("ddk", name) for name in "abc"))
    table = replace(
        table,
        outcomes=outcomes,
        values=table.values * [1, 1, 0, 1] + noise * [8, 0, 1, 1],
        doubtful=noise > 9,
    )

    def mapper(work, items):
        return [pickle.loads(pickle.dumps(work))(pickle.loads(pickle.dumps(item))) for item in items]

    result = fit_slopes(table, measures=["a", "ddk/b"], mapper=mapper)
    best, scale, flat = result.ranking()
    assert (best.measure, scale.measure, flat.measure) == ("a", "alsfrs_r", "b")
    assert best.people_per_arm_low < best.people_per_arm < min(best.people_per_arm_high, scale.people_per_arm)
    assert (flat.people_per_arm, codes(flat)) == (None, ["no_clear_change"])
    assert len(result.to_frame()) == 3 and len(repr(result)) < 200


def test_what_cannot_be_fitted_says_why_and_has_no_p():
    person, visit = (grid.ravel() for grid in np.mgrid[:8, :4])
    exact = person**2 - (1 + person % 3) * visit  # no noise at all, so the likelihood has no maximum
    values = np.column_stack([exact, person, np.where(person < 2, exact, np.nan), np.full(32, np.nan)])
    rows = fit_slopes(table_of(person, values, 30 * visit)).rows
    assert [codes(row)[0] for row in rows] == ["not_converged", "no_variation", *["too_few_followed"] * 2]
    assert {(row.per_month, row.p, row.q, row.rank) for row in rows} == {(None,) * 4}
    with pytest.raises(InputError, match="two days"):
        fit_slopes(table_of(person, exact, visit / 10))
    with pytest.raises(InputError, match="No session has a date"):
        fit_slopes(table_of(person, exact))
    with pytest.raises(UsageError, match="3000%"):
        fit_slopes(table_of(person, exact, visit), slowing=30)


def test_a_new_device_is_named_and_adjusted_for_but_ageing_stays_in_the_slope():
    rng = np.random.default_rng(4)
    person, year = (grid.ravel() for grid in np.mgrid[:60, :4])
    age, is_new = rng.uniform(40, 80, 60)[person] + year, year > rng.integers(0, 4, 60)[person]
    values = -1.2 * age + 5 * is_new + rng.normal(0, 0.3, 240)
    table = table_of(person, values, 365.28 * year, age=age, device=np.where(is_new, "new", "old"))
    assert codes(fit_slopes(table)) == ["devices_changed"]
    for adjust in ([], ["age"], ["age", "device"]):
        assert fit_slopes(table, adjust=adjust).rows[0].per_month == approx(-0.1, abs=0.01)


@pytest.mark.parametrize("column", ["device", "codec"])
def test_own_phones_that_are_replaced_and_not_always_named_leave_the_slope_alone(column):
    rng = np.random.default_rng(6)
    person, month = (grid.ravel() for grid in np.mgrid[:40, :6])
    is_new = (person < 15) & (month > 2)
    phones = np.where(is_new & (person < 5), "", np.char.add(person.astype(str), np.where(is_new, "b", "a")))
    values = -0.5 * month + rng.normal(4, 2, 40)[person] * is_new + rng.normal(0, 0.3, 240)
    row = fit_slopes(table_of(person, values, 30.44 * month, **{column: phones})).rows[0]
    assert (row.per_month, row.visits) == (approx(-0.5, abs=0.03), 240)


def test_no_slope_where_everyone_changed_device_between_two_visits():
    person, month = (grid.ravel() for grid in np.mgrid[:20, :2])
    values = np.random.default_rng(7).normal(month)
    row = fit_slopes(table_of(person, values, 30.44 * month, device=np.where(month, "new", "old"))).rows[0]
    assert (row.per_month, row.notes[0].code) == (None, "inseparable")


def test_a_faster_decline_that_is_only_age_vanishes_when_adjusted():
    rng = np.random.default_rng(5)
    person, visit = (grid.ravel() for grid in np.mgrid[:80, :4])
    age = (rng.normal(55, 7, 80) + 12 * (np.arange(80) % 2))[person]
    values = -0.05 * age * visit + rng.normal(0, 0.5, 320)
    table = table_of(person, values, 30.44 * visit, age=age, arm=person % 2)
    plain, adjusted = (fit_slopes(table, by="arm", adjust=adjust).rows[2] for adjust in ([], ["age"]))
    assert plain.high < -0.3 and -0.3 < adjusted.low < 0 < adjusted.high


def test_telemonitoring_agrees_with_lme4(data, study):
    source = {"table": data / "tables/telemonitoring.csv", "time_column": "test_time"}
    table = session_table(study, source, timed=True).select(["motor_UPDRS"])
    rows = fit_slopes(table, by="sex").rows
    # lme4 1.1-31 with lmerTest, on each day's mean: lmer(y ~ 0 + sex + sex:months + (months | subject))
    assert [row.per_month for row in rows] == approx([0.25244, 0.60330, 0.35086], abs=1e-4)
    assert rows[2].p == approx(0.346, abs=0.05)


def test_on_and_off_of_one_day_are_not_averaged():
    person, visit, is_off = (grid.ravel() for grid in np.mgrid[:20, :4, :2])
    values = visit + 10.0 * is_off + np.random.default_rng(0).normal(0, 0.3, 160)
    table = table_of(person, values, 30.44 * visit, meds=np.where(is_off, "OFF", "ON"))
    table = table.take((visit < 3) | (is_off == 0))  # at the last visit nobody could bear OFF
    with pytest.raises(UsageError, match="--where, or give --adjust meds"):
        fit_slopes(table)
    assert fit_slopes(table, adjust=["meds"]).rows[0].per_month == approx(1, abs=0.1)
