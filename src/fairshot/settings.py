"""The base of every validated settings class."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fairshot.errors import FairshotError, unknown


class Settings(BaseModel):
    """Fixed once made, with no unknown names and no NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        for name in values.keys() - type(self).model_fields:
            raise unknown("setting", name, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else type(self).__name__
            raise FairshotError(f"{name} cannot be {first['input']!r}. {first['msg']}.") from None

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """From those of a user's values that are settings of this class."""
        return cls(**{name: value for name, value in values.items() if name in cls.model_fields})

    def changed(self, **values: object) -> Self:
        """A copy with values that fairshot itself chose."""
        return self.model_copy(update=values)


class Estimator(Settings):
    """A model or a method. `label` is what summaries call it, and is the class's name unless the class sets it."""

    label: ClassVar[str]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        built_in = cls.__module__.startswith("fairshot.")
        cls.label = vars(cls).get("label", cls.__name__.lower() if built_in else cls.__name__)
