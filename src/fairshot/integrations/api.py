"""The server's requests and answers, and their limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_K = 1000
MOST_USERS = 1000
MOST_ROWS = 100_000
MOST_IDS = 100_000
LONGEST_ID = 1000
LONGEST_BODY = 2**22

Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]


class _Strict(BaseModel):
    # A misspelled filter must not be passed over in silence.
    model_config = ConfigDict(extra="forbid")


class Pair(_Strict):
    user_id: Id | int
    item_id: Id | int


class BatchRequest(_Strict):
    user_ids: list[Id | int] = Field(min_length=1, max_length=MOST_USERS)
    k: int | None = Field(None, ge=1, le=MOST_K, description="The policy's by default.")
    candidates: list[Id | int] | None = Field(
        None, max_length=MOST_IDS, description="The only items that may be listed."
    )
    exclude: list[Pair] = Field([], max_length=MOST_IDS, description="Pairs never to list.")


class Entry(BaseModel):
    item_id: str
    rank: int
    score: float


class Recommendations(BaseModel):
    user_id: str
    fallback: bool = Field(description="Whether this is the average user's list, for a user with no scores.")
    policy: str = Field(description="Changes whenever the policy does.")
    items: list[Entry]


class BatchAnswer(BaseModel):
    lists: list[Recommendations]


class Health(BaseModel):
    status: Literal["ok", "stale"] = Field(description="stale: an update would not load, and the old policy serves.")
    policy: str
    users: int
    items: int


class Refusal(BaseModel):
    detail: str
