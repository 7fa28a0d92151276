"""The base of every validated settings class."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fairshot.errors import FairshotError


class Settings(BaseModel):
    """Fixed once made, with no unknown names and no NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Validate a user's values."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise FairshotError(f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from None

    def changed(self, **values: object) -> Self:
        """A copy with values that fairshot itself chose."""
        return self.model_copy(update=values)
