"""Fitted state, and how it is saved: as JSON that names plain arrays. Loading imports nothing and runs no file."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from fairshot.arrays import Arrays, Sparse
from fairshot.errors import FairshotError
from fairshot.settings import Settings

_SPARSE_PARTS = "data", "indices", "indptr"


@dataclass(frozen=True)
class State:
    """The base of every frozen dataclass that can be saved.

    A field may hold an array, a sparse matrix, a number, text, None, settings, another `State`, or a list or a
    dictionary of those.
    """

    def save(self, arrays: Arrays, name: str) -> Any:
        """This state as JSON. Its arrays are added to `arrays`, under names that start with `name`."""
        return _saved(self, arrays, name)

    @classmethod
    def load(cls, saved: Any, arrays: Arrays) -> Self:
        """The state that `save` gave `saved` for."""
        loaded: Self = _loaded(saved, arrays)
        if not isinstance(loaded, cls | UnknownState):
            raise TypeError(f"expected a {cls.__name__}")
        return loaded


@dataclass(frozen=True)
class UnknownState:
    """Stands in for a user's class that this process has not defined. Its fields can be read and saved again."""

    label: str
    values: dict[str, Any]

    def model_dump(self, **_: object) -> dict[str, Any]:
        return self.values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self.values:
            return self.values[name]
        raise FairshotError(
            f"This policy was fitted with your class {self.label}. Import it before you load the policy."
        )


def _label(kind: type) -> str:
    """fairshot's own classes go by name alone, so that they can move between modules."""
    return kind.__name__ if kind.__module__.startswith("fairshot.") else f"{kind.__module__}.{kind.__name__}"


def _descendants(kind: type[object]) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _class_of(label: str) -> type | None:
    """A user's class may have been in `__main__` when it was saved, or have been defined again in a notebook."""
    known = {_label(kind): kind for base in (State, Settings) for kind in _descendants(base)}
    namesakes = [kind for name, kind in known.items() if name.endswith(label[label.rfind(".") :]) and "." in label]
    return known.get(label) or (namesakes[0] if len(namesakes) == 1 else None)


def _saved(value: Any, arrays: Arrays, name: str) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case np.ndarray() if value.dtype.kind in "biuf":
            name = next((other for other, array in arrays.items() if array is value), name)
            arrays[name] = value
            return {"array": name}
        case _ if sparse.issparse(value):
            matrix = cast(Sparse, value).tocsr()
            parts = [_saved(getattr(matrix, part), arrays, f"{name}.{part}") for part in _SPARSE_PARTS]
            return {"sparse": parts, "shape": list(map(int, matrix.shape))}
        case list() | tuple():
            return [_saved(entry, arrays, f"{name}.{at}") for at, entry in enumerate(value)]
        case dict() if all(isinstance(key, str) for key in value):
            return {"fields": {key: _saved(entry, arrays, f"{name}.{key}") for key, entry in value.items()}}
        case UnknownState():
            return {"class": value.label} | _saved(value.values, arrays, name)
        case Settings():
            return {"class": _label(type(value))} | _saved(value.model_dump(mode="json"), arrays, name)
        case State():
            own = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
            return {"class": _label(type(value))} | _saved(own, arrays, name)
    raise FairshotError(f"Cannot save {name}, a {type(value).__name__}. Keep arrays, sparse matrices, numbers or text.")


def _loaded(saved: Any, arrays: Arrays) -> Any:
    match saved:
        case list():
            return [_loaded(entry, arrays) for entry in saved]
        case {"array": name}:
            return arrays[name]
        case {"sparse": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(_loaded(parts, arrays)), tuple(shape))
            matrix.check_format()  # The kernels do not check their bounds.
            return matrix
        case {"fields": dict(entries), **rest}:
            values = {key: _loaded(entry, arrays) for key, entry in entries.items()}
            if not rest:
                return values
            kind = _class_of(str(rest["class"]))
            return kind(**values) if kind else UnknownState(str(rest["class"]), values)
    return saved
