"""The report's examples of lists, with titles and what moved."""

from fairshot.reports.evaluation.examples import ListExample
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages.page import ShownItem, ShownLists
from fairshot.reports.text.labels import counted
from fairshot.reports.text.tables import item_names


def shown_examples(evaluation: Evaluation) -> list[ShownLists]:
    """Each later list is marked against the first, and the first against all the others."""
    return [_shown(evaluation, example, number) for number, example in enumerate(evaluation.examples, 1)]


def _shown(evaluation: Evaluation, example: ListExample, number: int) -> ShownLists:
    table = evaluation.first.by_item
    first, *others = (rows.tolist() for rows in example.values())
    later = {row for rows in others for row in rows}

    def shown(rows: list[int]) -> list[ShownItem]:
        items = []
        for place, (row, title) in enumerate(zip(rows, item_names(table[rows]), strict=True)):
            tags = ["new"] if evaluation.first.ages and table[row, "new"] else []
            if row not in later:
                tags.append("dropped")
            elif row not in first:
                tags.append("added")
            elif (rise := first.index(row) - place) > 0:
                tags.append(f"up {rise}")
            items.append(ShownItem(title, tags))
        return items

    added = len(later - set(first))
    change = f"{counted(added, 'item')} added" if added else "another order"
    top = f"the top {max(map(len, example.values()))}"
    title = f"Unnamed user {number}: " + (f"{change} in {top}" if len(others) == 1 else top)
    return ShownLists(title, {name: shown(rows.tolist()) for name, rows in example.items()})
