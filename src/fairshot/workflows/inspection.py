"""`inspect`: what a fit would take some files for, and the command that would fit them."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from fairshot.data.guessing import Guesses
from fairshot.data.inputs import Sources, read_inputs
from fairshot.data.likes.doubts import Doubt, UncertainError
from fairshot.data.timeline import TimeOptions
from fairshot.errors import FairshotError
from fairshot.io.choices import entries_of
from fairshot.io.reader import Location, Reader, Reading
from fairshot.models.features.encoders import item_features


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found.

    Args:
        inputs: Each file by the keyword of `fit` that it would fill, such as `interactions` or `items`.
        columns: For each of those keywords, what each of the file's columns would be taken for.
        notes: What joins, and what would be left out.
        problems: Why a file cannot be used, or a fit would stop.
        command: The `fit` command to run next, if there are interactions. `VALUE` in it is for you to fill in.
    """

    inputs: dict[str, str]
    columns: dict[str, dict[str, str]]
    notes: list[str]
    problems: list[str]
    command: str | None


def inspect(*files: Location, **reading: Unpack[Reading]) -> Inspection:
    """Read files as `fit` would, and train and write nothing.

    Args:
        *files: Interactions, and any catalogue, vectors or scores. A second table of interactions is the holdout.
        **reading: See `Reading`.
    """
    reader = Reader(**reading)
    guesses = Guesses.of([os.fspath(file) for file in files], reading)
    if "interactions" not in guesses.inputs:
        problems = guesses.problems or ["A fit needs interactions too: a table with a user and an item in each row."]
        return Inspection(guesses.inputs, guesses.columns, guesses.notes, problems, None)
    problems = []
    doubts: Sequence[Doubt] = ()
    try:
        _read(reader, guesses.inputs)
    except FairshotError as error:
        problems.append(str(error))
        if isinstance(error, UncertainError):
            doubts = error.doubts
            reader.usage[-1].used.update({doubt.column: "not certain" for doubt in doubts})
    columns = dict(guesses.columns)
    for usage in reader.usage:
        keyword = usage.label.replace(" ", "_")
        unreached = columns.get(keyword, {}) if problems else {}
        columns[keyword] = dict.fromkeys(usage.columns, "not used") | unreached | usage.used
    command = _command(guesses.inputs, reading, doubts)
    return Inspection(guesses.inputs, columns, guesses.notes + reader.notes, guesses.problems + problems, command)


def _read(reader: Reader, files: Mapping[str, Any]) -> None:
    """As far as a fit goes before it trains, which is where a catalogue's columns meet their fates."""
    inputs = read_inputs(reader, Sources(**files), provider=None, quality=None, timing=TimeOptions())
    counts = inputs.data.counts
    fates = item_features(inputs.columns, counts > 0, counts)[1]
    for usage in reader.usage:
        usage.used.update(fates if usage.label == "items" else {})
    reader.notes.append(f"{(counts == 0).sum():,} of the {len(counts):,} items have no interaction.")


def _command(inputs: Mapping[str, str], reading: Mapping[str, Any], doubts: Sequence[Doubt]) -> str:
    words = ["fairshot", "fit", inputs["interactions"]]
    options = {name: file for name, file in inputs.items() if name != "interactions"} | dict(reading)
    for name, given in options.items():
        for entry in entries_of(given):
            words += [f"--{name.replace('_', '-')}", entry]
    return shlex.join([*words, *(word for doubt in doubts for word in doubt.options), "--out", "policy"])
