"""Who and what an audit counted, in sentences."""

from fairshot.reports.evaluation.measures import at_cutoff
from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.text.labels import label, with_interval


def audit_lines(audit: Measured) -> list[str]:
    """The counts behind an audit."""
    counts = audit.counts
    lines = [
        *audit.notes,
        f"{counts['listed_users']:,} lists; exposure is measured over {counts['catalogue_items']:,} items.",
    ]
    if small := counts.get("targets_under_one_slot"):
        lines.append(f"{small:,} items have a target under one slot's worth, which one batch of lists cannot meet.")
    if "matches" not in counts:
        return [*lines, "With no --truth, accuracy and who reaches whom are not measured."]
    outside = counts["matches_outside_the_pool"]
    return [
        *lines,
        f"Measured on {counts['matches']:,} later likes, of {counts['users']:,} users and {counts['items']:,} items.",
        *newcomer_lines(audit),
        f"Counted as zero: {counts['matched_users_without_a_list']:,} of those users who have no list, "
        f"and {counts['matched_items_in_no_list']:,} of those items that are in no list.",
        f"Not counted: {counts['listed_items_without_a_match']:,} listed items with no later like"
        + (f", and {outside:,} rows of the truth whose items are outside the policy's pool." if outside else "."),
    ]


def newcomer_lines(audit: Measured) -> list[str]:
    """Who was set apart, and how the list for users with no history would have served them."""
    if not (apart := audit.counts.get("newcomers_set_apart")):
        return []
    if audit.newcomers is None:
        return [f"{apart:,} users first appear in the truth and have no list. They are left out."]
    key = at_cutoff("ndcg", audit.shown_cutoffs[-1])
    accuracy = f"With the fallback list, their {label(key)} is {with_interval(audit.newcomers, key)}."
    return [f"{apart:,} users first appear in the truth, and are measured apart. {accuracy}"]
