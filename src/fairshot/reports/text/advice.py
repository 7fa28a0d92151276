"""What to do next, as far as the figures say."""

from fairshot.reports.evaluation.results import Evaluation

_LIVE_TEST = (
    "These figures come from what people chose under other lists. Before a full launch, try it on live traffic: "
    "fairshot recommend --control keeps some users on the base lists, and fairshot experiment reads the result."
)
_MEASURE = "To measure accuracy and reach, audit the lists with --truth, a file of what people liked afterwards."


def advice(evaluation: Evaluation) -> list[str]:
    """The first sentence stands alone."""
    measured = evaluation.criteria.accuracy is not None
    if evaluation.leaders:
        return [_choice(evaluation), "Confirm the choice on live traffic." if measured else _MEASURE]
    if not (evaluation.from_policy and evaluation.summary):
        look = "Look through the overlooked items for those that deserve a place."
        compare = "To judge another ranking, make its lists for the same users and compare the two."
        return [look, compare if measured else _MEASURE]
    if not evaluation.summary.repaired:
        why = "The notes of the fit, under “How was this made?”, say what it chose."
        return [
            "There is no promotion to launch, as these are the base model's own lists.",
            why,
            *[_MEASURE] * (not measured),
        ]
    if evaluation.criteria.accuracy is None:
        replay = "If your log has times, fairshot backtest shows what it would have done in the past."
        return ["Measure the cost before you launch: so far it is only a forecast.", _MEASURE, replay]
    if not evaluation.against_base:
        return ["To see what the promotion gains and costs, audit again with --report."]
    return _launch(evaluation, evaluation.criteria.accuracy, evaluation.summary.max_loss)


def _launch(evaluation: Evaluation, key: str, max_loss: float) -> list[str]:
    low, high = evaluation.relative_interval(key)
    budget = f"the budget of {max_loss:g}%"
    if evaluation.direction(key) < 0 and high < -max_loss / 100:
        return [f"Do not launch this: it costs more accuracy than {budget}.", "Fit again with a lower --max-loss."]
    if evaluation.direction(evaluation.criteria.goal) <= 0:
        more = "A higher --max-loss promotes more, and more later likes would show a smaller gain."
        return ["Keep the base lists for now: the promotion shows no clear gain.", more]
    if low < -max_loss / 100:
        cost = f"the cost could be up to {-low:.1%} of accuracy, against {budget}"
        return [f"Try it on a share of users first: the gain is clear, but {cost}.", _LIVE_TEST]
    return [f"Go on to a live test: the gain is clear, and any loss of accuracy is within {budget}.", _LIVE_TEST]


def _choice(evaluation: Evaluation) -> str:
    leaders = evaluation.leaders.values()
    unbeaten = sorted(set.intersection(*({leader.name, *leader.close} for leader in leaders)))
    if len(unbeaten) == 1:
        return f"Prefer “{unbeaten[0]}”: it alone is best, or within chance of the best, on every key figure."
    if unbeaten:
        names = ", ".join(f"“{name}”" for name in unbeaten)
        return f"The key figures do not clearly separate {names}. Choose on other grounds, or gather more data."
    return "No lists are best at everything. Decide how much of one figure you would give up for another."
