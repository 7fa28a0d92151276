"""What the pages' terms mean. A page defines each one under the first thing in a section that uses it."""

import re

# The pattern that finds a term, its name, and its meaning.
_TERMS = (
    (
        r"NDCG|[Aa]ccura",
        "Accuracy (NDCG)",
        "How near the top of their lists people find what they later like: 0 if never, 1 if always first. "
        "@10 means that the top 10 places count. Higher is better.",
    ),
    (
        r"MDG|\bReach\b",
        "Reach (MDG)",
        "How high an item stands in the lists of the people who later like it: 0 if it is in none of them, "
        "1 if it is first in all. Higher is better.",
    ),
    (
        r"[Rr]each(es|ed)? nobody|[Uu]nreached",
        "Reaches nobody",
        "Somebody later liked the item, but it was in the list of nobody who did.",
    ),
    (r"[Ll]ater likes?\b", "Later like", "A purchase, a click or a good rating that came after the lists were made."),
    (
        r"[Ee]xpos(ure|ed)",
        "Exposure",
        "An item's places in all the lists, added up. A first place counts 1, a third 0.5 and a fifteenth 0.25.",
    ),
    (
        r"[Ff]air share|\b[Tt]arget",
        "Fair share",
        "The exposure that an item is due, also called its target. By default it follows how much the item was liked "
        "before, with a minimum for those that have had no chance yet.",
    ),
    (r"eRMSE", "eRMSE", "How far exposure typically is from a fair share, in first places. Lower is better."),
    (r"Gini", "Gini", "0 if all have the same exposure, and nearly 1 if one has it all. Lower is more even."),
    (r"\b[Pp]roviders?\b", "Provider", "Whoever an item belongs to, such as its seller, author or brand."),
    (
        r"[Ee]stablished|\b[Ww]arm\b",
        "New, established",
        "A new item was listed lately, or has too few interactions to go by. The others are established, or warm.",
    ),
    (r"\b[Nn]ewcomers?\b", "Newcomer", "A user with no history, who gets a general list: the fallback."),
    (r"\b[Rr]eturning\b", "Returning", "A user with a history from before the lists were made."),
    (r"\b[Tt]rending\b", "Trending", "One list for everyone, of what was liked most of late."),
    (
        r"\b[Bb]udget|--max-loss",
        "Budget",
        "The most that may be given up, in accuracy or in clicks. --max-loss sets it.",
    ),
    (r"\b[Hh]orizon|\b[Ww]indow", "Window", "A stretch of time, one horizon long, for which one set of lists stands."),
    (
        r"\b(opportunity|gen)\b",
        "Methods",
        "Ways to promote items. none promotes nothing, opportunity gives new items a chance, and exposure moves items "
        "towards a fair share. gen, scale and noise are from the paper by Zhu et al.",
    ),
    (
        r"\b[Aa]rms?\b",
        "Arm",
        "One side of a live test. The control arm gets the base lists, and the other the fair ones.",
    ),
    (r"\bpool\b", "Pool", "The items that may be listed."),
    (r"held-out", "Held-out likes", "Likes that were hidden from the model, to test it on."),
    (r"in-sample", "In-sample", "The model had learned these likes, so the base looks better than it will be."),
    (
        r"±|[Ii]ntervals?\b|[Nn]o clear|(be|than|within) chance",
        "Interval",
        "The range in which a figure would probably lie (95%) with other users or items like these. "
        "A change whose interval includes zero may be chance, and is not called clear.",
    ),
)


class Glossary:
    """Gives each term once."""

    def __init__(self) -> None:
        self._left = list(_TERMS)

    def first_used(self, *texts: object) -> list[tuple[str, str]]:
        """The name and the meaning of each term in the texts that it has not given before."""
        text = "\n".join(map(str, texts))
        used = [term for term in self._left if re.search(term[0], text)]
        self._left = [term for term in self._left if term not in used]
        return [(name, meaning) for _, name, meaning in used]
