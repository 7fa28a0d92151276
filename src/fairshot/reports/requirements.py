"""Limits on an audit's figures, for a pipeline to stop on."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

from fairshot.errors import FairshotError, unknown

_RELATIONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_FORM = re.compile(r"\s*(.*?[^\s<>])\s*(<=|>=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*")


@dataclass(frozen=True)
class Requirement:
    """A limit on one figure, such as `mdg_zero_share<=0.05`."""

    text: str
    key: str
    relation: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Requirement:
        if not (parts := _FORM.fullmatch(text)):
            raise FairshotError(
                f'--require takes KEY<=VALUE or KEY>=VALUE in quotes, such as "mdg_zero_share<=0.05", not {text!r}.'
            )
        key, relation, number, percent = parts.groups()
        return cls(text.strip(), key, relation, float(number) / (100 if percent else 1))

    def check(self, figures: Mapping[str, float]) -> CheckedRequirement:
        """A figure that was not measured is an error, so that a gate cannot pass for want of an input."""
        if self.key not in figures:
            needs = "" if "ndcg@5" in figures else " NDCG and MDG need --truth."
            raise FairshotError(f"--require {self.text}: {unknown('measured figure', self.key, figures)}{needs}")
        value = figures[self.key]
        return CheckedRequirement(self.text, value, _RELATIONS[self.relation](value, self.limit))


@dataclass(frozen=True)
class CheckedRequirement:
    """A requirement as it was written, its figure's value, and whether that meets it."""

    text: str
    value: float
    met: bool

    def __str__(self) -> str:
        return f"{'Met' if self.met else 'Not met'}: {self.text}. The figure is {self.value:.6g}."
