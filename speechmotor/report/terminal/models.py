"""Evaluations, experiments, model cards and predictions."""

from collections.abc import Sequence

from speechmotor.report.evaluations import design_of, headline, model_of, remarks, tables_of
from speechmotor.report.numbers import bounds, number
from speechmotor.report.terminal.layout import Footnotes, print_list, print_table
from speechmotor.report.terminal.notices import details, folded
from speechmotor.schemas.results.evaluation import (
    Evaluation,
    Experiment,
    Prediction,
    UnderChange,
)
from speechmotor.schemas.results.models import Card
from speechmotor.schemas.scores import Scale

_AMONG = {
    "reference": "the reference's healthy controls",
    "controls": "the controls in training, of any age and sex",
    "patients": "the patients in training, which is no healthy range (see --reference)",
    "cohort": "the training cohort, which is no healthy range (see --reference)",
}
_IN_BRIEF = ("Cohort", "Held out", "Threshold")  # of a card
_FEW_SESSIONS = 3  # of which each gets a line on its measures
_MOST_NAMED = 5


def print_evaluations(results: Sequence[Evaluation]) -> None:
    for place, result in enumerate(results):
        if place:
            print()
        _print_evaluation(result)
    if len(results) > 1:
        print("\nThe recipes, on the same folds")
        first, *others = ["AUC", "Brier"] if results[0].classes else ["MAE", "Pearson", "Spearman"]
        print_table(
            ["recipe", "sessions", first, "95% interval", *others],
            (
                [
                    r.recipe,
                    r.sessions,
                    getattr(r, first.lower()),
                    bounds(r.intervals.get(first.lower())),
                    *(getattr(r, name.lower()) for name in others),
                ]
                for r in results
            ),
        )


def _print_evaluation(result: Evaluation) -> None:
    print(
        f"{_titled(result.target, result.scale)}, recipe {_recipe(result.recipe, result.selector)}: "
        f"{result.subjects:,} subjects, {result.sessions:,} sessions; {design_of(result)}"
    )
    print_table(
        ["on held-out subjects", "value", "95% interval"],
        ([name, value, bounds(interval)] for name, value, interval in headline(result)),
    )
    print("\n".join([result.conclusion, *remarks(result)]))
    if test := result.permutation:
        print(f"Against {test.permutations:,} shuffles of the scores: p = {number(test.p_value, 2)}")
    for table in tables_of(result):
        print(f"\n{table.title}")
        print_table(table.header, table.rows)
    if details.get():
        _print_checks(result)
    print_list("Notes", result.notes)


def _print_checks(result: Evaluation) -> None:
    print(f"\nFeatures: {result.features:,}")
    if not result.classes and result.design == "folds":
        print(f"SD of the MAE between folds: {number(result.mae_sd)}")
    print()
    metrics = ["AUC"] if result.classes else ["MAE"] if result.design == "anchored" else ["MAE", "Pearson"]
    print_table(
        [f"baseline without {result.source}", *metrics, f"{model_of(result)} beats it"],
        (
            [b.description, *(getattr(b, m.lower()) for m in metrics), b.answer]
            for b in result.baselines.values()
        ),
    )
    if result.subgroups and not result.classes:
        print()
        print_table(
            ["subgroup", "sessions", "MAE", "bias", "covered %"],
            (
                [f"{g.covariate}: {g.level}", g.sessions, g.mae, g.bias, 100 * g.coverage]
                for g in result.subgroups
            ),
        )
    _print_changes(result.changes)


def print_experiment(result: Experiment) -> None:
    phrases = f", {result.phrases:,} phrases" if result.phrases else ""
    print(
        f"The {result.name} experiment on {_titled(result.target, result.scale)}: "
        f"{result.subjects:,} subjects, {result.sessions:,} sessions{phrases}; {result.folds} folds"
    )
    rows = []
    for condition in result.conditions:
        session, phrase, published = condition.per_session, condition.per_phrase, condition.published
        row: dict[str, str | float | None] = {"features": condition.name, "count": condition.features}
        if phrase:
            row |= {"selector": condition.selector, "folds by": condition.split, "kept": condition.selected}
            row |= {"phrase r": phrase.pearson, "rho": phrase.spearman, "R2": phrase.r_squared}
            row |= {"session r": session.pearson, "rho ": session.spearman, "MAE": session.mae}
            row |= {"paper's r": published.get("pearson")}
        else:
            row |= {
                "kept": condition.selected,
                "SVR": condition.choice,
                "MAE": session.mae,
                "SD": condition.mae_sd,
            }
            row |= {"/ mean's": condition.mae_ratio, "95% interval": bounds(condition.mae_ratio_interval)}
            row |= {"r": session.pearson, "paper's MAE": published.get("mae")}
        rows.append(row)
    print_table(list(rows[0]), (list(row.values()) for row in rows))
    mean = f"Predicting the mean gives an MAE of {number(result.baseline_mae)}."
    print(f"{mean} The paper's figures are for its own cohort.")
    print_list("Notes", result.notes)


def print_card(card: Card, *, in_brief: bool = False) -> None:
    in_brief = in_brief and not details.get()
    check = card.validation
    facts = {
        "Target": f"{_titled(card.target, card.scale)}; the cohort's scores span {bounds(card.score_range)}",
        "Recipe": f"{_recipe(card.recipe, card.selector)}, on {', '.join(card.families)}",
        "Cohort": f"{card.subjects:,} subjects, {card.sessions:,} sessions",
        "Tasks": ", ".join(card.tasks),
        "Sensors": ", ".join(card.sensors) or "none",
        "Held out": f"MAE {number(check.mae)} ({bounds(check.intervals.get('mae'))}) against "
        f"{number(check.baseline_mae)} for the mean; Pearson {number(check.pearson)}"
        + (f"; AUC {number(check.auc)}" if check.auc is not None else ""),
    }
    if card.classes:
        facts["Target"] = f"{card.target}, with the classes {', '.join(card.classes)}"
        facts["Held out"] = f"AUC {number(check.auc)} ({bounds(check.intervals.get('auc'))})"
    else:
        own = f", and {number(2 * card.half_width)} in this model" if card.half_width else ""
        facts["Intervals"] = (
            f"cover {check.coverage:.0%} of held-out subjects; "
            f"{number(check.interval_width)} wide in the folds{own}"
        )
    if card.threshold is not None:
        facts["Held out"] += f"; sensitivity {check.sensitivity:.2f}, specificity {check.specificity:.2f}"
        facts["Threshold"] = f"`{card.classes[1]}` is predicted above a probability of {card.threshold:.2f}"
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in card.versions.items())
    for name, fact in facts.items():
        if not in_brief or name in _IN_BRIEF:
            print(f"{name:<10} {fact}")
    _print_changes(() if in_brief else card.changes)
    print(check.conclusion if in_brief else f"\n{check.conclusion}")
    print_list("Notes", card.notes)


def print_predictions(predictions: Sequence[Prediction], refused: Sequence[str] = ()) -> None:
    """What the refusals will say of a withheld prediction is not said twice."""
    if not predictions:
        return
    target, unit = predictions[0].target, predictions[0].unit
    notes, told = Footnotes(), "\n".join(folded(refused))
    classes = next((list(p.probabilities) for p in predictions if p.probabilities), [])
    header = [f"{target} ({unit})" if unit else target]
    has_intervals = not classes and any(p.low is not None for p in predictions)
    header += ["90% from", "to"] if has_intervals else [f"p({name})" for name in classes]
    print_table(
        ["subject", "session", *header, "verdict", "notes"],
        (
            [
                p.subject,
                p.session,
                *(
                    [p.predicted_class, *map(p.probabilities.get, classes)]
                    if classes
                    else [p.prediction, p.low, p.high][: len(header)]
                ),
                p.verdict,
                notes.mark(*(note for note in p.notes if p.verdict != "withheld" or note not in told)),
            ]
            for p in predictions
        ),
    )
    print_list("Needs attention:", notes.lines)
    if not details.get():
        for prediction in predictions if len(predictions) <= _FEW_SESSIONS else ():
            _print_outliers(prediction)
        return
    for prediction in predictions:
        if prediction.measures:
            print(
                f"\n{prediction.subject}/{prediction.session} beside {_AMONG[prediction.measures[0].among]}"
            )
            print_table(
                ["task", "measure", "value", "unit", "5%", "median", "95%", ""],
                (
                    [
                        m.task,
                        m.measure,
                        m.value,
                        m.unit,
                        m.cohort_low,
                        m.cohort_median,
                        m.cohort_high,
                        m.position or "",
                    ]
                    for m in prediction.measures
                ),
            )


def _print_outliers(prediction: Prediction) -> None:
    if measures := prediction.measures:
        outside = [f"{m.task}/{m.measure} {m.position}" for m in measures if m.position in ("below", "above")]
        named = f": {', '.join(outside[:_MOST_NAMED])}{', ...' * (len(outside) > _MOST_NAMED)}"
        print(
            f"\n{prediction.subject}/{prediction.session} beside {_AMONG[measures[0].among]}:\n"
            f"  {len(outside)} of {len(measures)} measures stand out{named * bool(outside)} (see --details)."
        )


def _print_changes(changes: Sequence[UnderChange]) -> None:
    if changes:
        print()
        print_table(
            ["simulated change", "sessions", "MAE before", "after", "mean shift", "covered %"],
            ([c.change, c.sessions, c.mae_before, c.mae, c.shift, 100 * c.coverage] for c in changes),
        )


def _titled(target: str, scale: Scale | None) -> str:
    return f"{target} ({number(scale.low)} to {number(scale.high)} {scale.unit})" if scale else target


def _recipe(name: str, selector: str | None) -> str:
    return f"{name} with {selector} selection" if selector else name
