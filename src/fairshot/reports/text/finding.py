"""The result in a few plain sentences. What was measured is never mixed with what is expected."""

from dataclasses import dataclass

from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.text.labels import DIRECTIONS, counted, digits, joined, plain_label, relative


@dataclass(frozen=True)
class KeyFigure:
    """One figure for each set of lists, and how to read them. `direction` is 1 for a gain, and -1 for a loss."""

    name: str
    values: dict[str, str]
    reading: str = ""
    direction: int = 0


def headline(evaluation: Evaluation) -> str:
    """The verdict in a line."""
    criteria = evaluation.criteria
    if evaluation.leaders:
        clear = {leader.name for leader in evaluation.leaders.values() if not leader.close}
        if not clear:
            return "No one set of lists is clearly the best at anything."
        wins = {
            name: [
                _virtue(evaluation, key)
                for key, one in evaluation.leaders.items()
                if (one.name, one.close) == (name, [])
            ]
            for name in sorted(clear)
        }
        return "; ".join(f"“{name}” is best for {joined(virtues)}" for name, virtues in wins.items()) + "."
    if not evaluation.against_base:
        if criteria.reach:
            share = _missed_share(evaluation.last, criteria.reach)
            return f"{share:.1%} of {_subject(evaluation)} {_fate(criteria.reach)}."
        return f"These lists show {evaluation.last.counts['catalogue_items']:,} different items."
    gain = evaluation.direction(criteria.goal)
    cost = evaluation.direction(criteria.accuracy) if criteria.accuracy else 0
    if not gain and not cost:
        return "No clear change."
    if criteria.goal == criteria.reach:
        what = "reach their audience" if "mdg" in criteria.goal else "are shown"
        good, bad = (f"{word} {_subject(evaluation)} {what}" for word in ("More", "Fewer"))
    else:
        good, bad = (f"Exposure is shared {word} fairly" for word in ("more", "less"))
    goal = {1: good, -1: bad, 0: f"No clear change in {_virtue(evaluation, criteria.goal)}"}[gain]
    if not criteria.accuracy:
        return f"{goal}. The cost is not measured yet."
    return f"{goal}. " + {1: "Accuracy rises.", -1: "Accuracy falls.", 0: "No clear change in accuracy."}[cost]


def finding(evaluation: Evaluation) -> list[str]:
    """Who is overlooked, what changes, and at what cost; or which lists are best at what."""
    criteria = evaluation.criteria
    if evaluation.leaders:
        return [*_leads(evaluation), *_in_common(evaluation.first)]
    goal = _reach(evaluation, criteria.goal) if criteria.goal == criteria.reach else _evenness(evaluation)
    sentences = [goal, *accuracy(evaluation)]
    if evaluation.from_policy and evaluation.summary and not evaluation.summary.repaired:
        sentences.append("Nothing was promoted: these are the base model's own lists.")
    return sentences


def key_figures(evaluation: Evaluation) -> list[KeyFigure]:
    """The figures that the verdict rests on."""
    figures = []
    for key in evaluation.criteria.keys:
        name = plain_label(key)
        if key == evaluation.criteria.reach:
            name = name.replace("Items", _subject(evaluation).capitalize())
        values = {lists: digits(key, audit.flat.figures[key]) for lists, audit in evaluation.audits.items()}
        if leader := evaluation.leaders.get(key):
            reading = "The lead may be chance" if leader.close else f"Best: {leader.name}"
            figures.append(KeyFigure(name, dict(sorted(values.items())), reading, int(not leader.close)))
        elif evaluation.against_base:
            moved = evaluation.direction(key)
            figures.append(KeyFigure(name, values, DIRECTIONS[moved], moved))
        else:
            low, high = evaluation.last.flat.intervals.get(key, (None, None))
            reading = "" if low is None or high is None else f"Interval: {digits(key, low)} to {digits(key, high)}"
            figures.append(KeyFigure(name, values, reading))
    return figures


def _subject(evaluation: Evaluation) -> str:
    return "new items" if evaluation.criteria.of_new_items else "items"


def _virtue(evaluation: Evaluation, key: str) -> str:
    if key == evaluation.criteria.reach:
        return f"{_subject(evaluation)}' reach"
    return "accuracy" if key == evaluation.criteria.accuracy else "even exposure" if key == "gini" else "fair exposure"


def _fate(key: str) -> str:
    return "reach nobody who would like them" if "mdg" in key else "are never shown"


def _missed_share(measured: Measured, key: str) -> float:
    return measured.flat.figures[key] if "mdg" in key else 1 - measured.flat.figures[key]


def _missed(evaluation: Evaluation, measured: Measured, key: str) -> tuple[str, str]:
    """Such as "the 40 new items", and how many of them are missed."""
    part, dot, _ = key.rpartition(".")
    total = measured.flat.counts[part + dot + ("items" if "mdg" in key else "catalogue_items")]
    share = _missed_share(measured, key)
    liked = " that somebody later liked" * ("mdg" in key)
    return f"the {total:,} {_subject(evaluation)}{liked}", f"{round(share * total):,} ({share:.1%})"


def overlooked(evaluation: Evaluation, key: str) -> str:
    """How many items the first lists miss."""
    whole, missed = _missed(evaluation, evaluation.first, key)
    return f"Of {whole}, {missed} {_fate(key)}" + " under the base ranking" * evaluation.against_base + "."


def gained_and_lost(evaluation: Evaluation) -> str:
    """How many items, new or not, the last lists reach that the first did not, and the reverse."""
    liked = "mdg" in evaluation.first.by_item
    before, after = (side.by_item["mdg" if liked else "exposure"] > 0 for side in (evaluation.first, evaluation.last))
    gained = counted(int((after & ~before).sum()), "item")
    move = "from reaching nobody to reaching somebody" if liked else "from never being shown to being shown"
    return f"In all, {gained} went {move}, and {(before & ~after).sum():,} went the other way."


def short_of_target(evaluation: Evaluation) -> str:
    """How many providers, or else items, the first lists give far too little exposure."""
    owner, table = evaluation.owners(evaluation.first)
    short = (table["exposure"] < table["target"] / 2).sum()
    under = " under the base ranking" * evaluation.against_base
    return f"Of {counted(table.height, owner)}, {short:,} get under half of their fair share of exposure{under}."


def _in_common(measured: Measured) -> list[str]:
    if not (left_out := measured.counts.get("users_left_out")):
        return []
    common = measured.counts["listed_users"]
    return [f"This holds for the {common:,} users that all the lists have, and leaves out {left_out:,}."]


def _reach(evaluation: Evaluation, key: str) -> str:
    if not evaluation.against_base:
        return overlooked(evaluation, key)
    doubt = "" if evaluation.direction(key) else ", which is no clear change"
    after = _missed(evaluation, evaluation.last, key)[1]
    return f"{overlooked(evaluation, key)} {_with_the_last(evaluation)}, that is {after}{doubt}."


def _with_the_last(evaluation: Evaluation) -> str:
    return "With fairshot" if evaluation.from_policy else "In these lists"


def _evenness(evaluation: Evaluation) -> str:
    key = evaluation.criteria.evenness
    before, after = (digits(key, audit[key]) for audit in (evaluation.first, evaluation.last))
    if not evaluation.against_base:
        return f"{plain_label(key)} is {after}."
    doubt = "" if evaluation.direction(key) else ", which is no clear change"
    return f"{plain_label(key)} is {before} under the base ranking. {_with_the_last(evaluation)}, it is {after}{doubt}."


def accuracy(evaluation: Evaluation) -> list[str]:
    """What the last lists cost against the base, or else how accurate they are."""
    key = evaluation.criteria.accuracy
    if key is None:
        return _expected(evaluation)
    before = evaluation.first[key]
    after = evaluation.last[key]
    if not evaluation.against_base:
        return [f"{plain_label(key)} is {digits(key, after)}."]
    if not before:
        return [f"{plain_label(key)} goes from 0 to {digits(key, after)}."]
    low, high = evaluation.relative_interval(key)
    span = f"{low:+z.1%} to {high:+z.1%}"
    if not evaluation.direction(key):
        return [f"There is no clear change in accuracy: the interval is {span}."]
    return [f"Accuracy {'rises' if after > before else 'falls'} by {abs(after / before - 1):.1%} (interval {span})."]


def _expected(evaluation: Evaluation) -> list[str]:
    summary = evaluation.summary
    if not (evaluation.from_policy and summary and summary.expected):
        return []
    before = summary.expected.before
    after = summary.expected.after
    key = f"ndcg@{summary.k}"
    expected = f"accuracy to change by {relative(before[key], after[key]) or '0%'}"
    if "mdg_zero_share" in before:
        shares = f"from {before['mdg_zero_share']:.1%} to {after['mdg_zero_share']:.1%}"
        expected = f"the share of new items that reach nobody who would like them to go {shares}, and {expected}"
    return [f"With no later likes to measure on, fairshot expects {expected}."]


def _leads(evaluation: Evaluation) -> list[str]:
    """The headline names the clear leads, and these sentences the others."""
    clear = sum(not leader.close for leader in evaluation.leaders.values())
    sentences = [f"{'That lead is' if clear == 1 else 'Those leads are'} more than chance."] if clear else []
    for key, leader in evaluation.leaders.items():
        if leader.close:
            others = joined([f"“{name}”" for name in leader.close])
            tied = len({evaluation.audits[name].flat.figures[key] for name in (leader.name, *leader.close)}) == 1
            standing = f"ties with {others}" if tied else f"leads, but its lead over {others} may be chance"
            sentences.append(f"For {_virtue(evaluation, key)}, “{leader.name}” {standing}.")
    return sentences
