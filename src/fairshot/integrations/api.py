"""The server's requests and answers, and their limits."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictInt, with_config

MOST_K = 1000
MOST_USERS = 1000
MOST_ROWS = 100_000
MOST_IDS = 100_000
LONGEST_HISTORY = 1000
LONGEST_ID = 1000
LONGEST_BODY = 2**22
LONGEST_HEAD = 2**16
MOST_BODY_BYTES = 2**25  # Of all large requests together.
MOST_WAITING_LARGE = 64
MOST_WAITING_SMALL = 1024
LONGEST_WAIT = 10.0  # Seconds for a request to arrive, and for an answer to be read.
LONGEST_QUEUE_WAIT = 30.0

Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
_STRICT = ConfigDict(extra="forbid")  # A misspelled filter must not be passed over in silence.
# A step in Python for each entry of a long list lets other threads run while it is checked.
_Yielding = AfterValidator(lambda entry: entry)


@with_config(_STRICT)
class Pair(TypedDict):
    user_id: Id | StrictInt
    item_id: Id | StrictInt


class Query(BaseModel):
    model_config = _STRICT

    user_id: Id | None = None
    k: int | None = Field(None, ge=1, le=MOST_K, description="The policy's by default.")
    history: list[Id] = Field(
        [], max_length=LONGEST_HISTORY, description="An item that the user likes; may be repeated."
    )
    filter: list[Id] = Field([], max_length=LONGEST_HISTORY, description="COLUMN=VALUE; may be repeated.")


class BatchRequest(BaseModel):
    model_config = _STRICT

    user_ids: list[Id | StrictInt] = Field(min_length=1, max_length=MOST_USERS, fail_fast=True)
    k: StrictInt | None = Field(None, ge=1, le=MOST_K, description="The policy's by default.")
    candidates: (
        Annotated[list[Annotated[Id | StrictInt, _Yielding]], Field(max_length=MOST_IDS, fail_fast=True)] | None
    ) = Field(None, description="The only items that may be listed.")
    exclude: list[Annotated[Pair, _Yielding]] = Field(
        [], max_length=MOST_IDS, fail_fast=True, description="Pairs never to list."
    )
    filter: dict[Id, Id | Annotated[list[Id], Field(min_length=1, max_length=LONGEST_HISTORY)]] = Field(
        {}, description="Catalogue columns, each with a value or values. An item must have one in every column."
    )
    reprice: StrictBool = Field(True, description="Whether to set prices afresh for the candidates or the filter.")
    history: list[Id | StrictInt] = Field(
        [], max_length=LONGEST_HISTORY, fail_fast=True, description="Items to add to the likes of each of the users."
    )


def batch_description() -> dict[str, Any]:
    """For OpenAPI, as the server parses this body itself."""
    schema = BatchRequest.model_json_schema()
    schema["properties"]["exclude"]["items"] = schema.pop("$defs")["Pair"]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def refusal_text(place: Iterable[str | int], problem: str) -> str:
    """The place may be a key that the caller made up."""
    return ".".join(ascii(part).strip("'")[:50] for part in place) + f": {problem}"


class Entry(BaseModel):
    item_id: str
    rank: int
    score: float


class Recommendations(BaseModel):
    user_id: str
    fallback: bool = Field(description="Whether this is the average user's list, for a user with no scores.")
    policy: str = Field(description="Changes whenever the policy does.")
    items: list[Entry]
    arm: Literal["control", "fair"] | None = Field(None, description="Only from a server that has --control.")
    unknown_items: int | None = Field(None, description="Only with a history: how many of its items were passed over.")


class BatchAnswer(BaseModel):
    lists: list[Recommendations]


class Health(BaseModel):
    status: Literal["ok", "stale"] = Field(description="stale: an update would not load, and the old policy serves.")
    policy: str
    users: int
    items: int


class Refusal(BaseModel):
    detail: str
