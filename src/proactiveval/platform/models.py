"""Pieces of the API that many routes share."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")


class Given(BaseModel):
    """What a caller sends. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Shown(BaseModel):
    """The part of a row that a caller may see: `Model.model_validate(row)`."""

    model_config = ConfigDict(from_attributes=True)


class PageNumber(BaseModel):
    page: int = 1


class PageQuery(PageNumber):
    search: str = ""


class Paged(Shown, Generic[T]):
    rows: list[T]
    number: int
    pages: int
    total: int


class Person(Shown):
    id: int
    name: str
    email: str


class Address(Given):
    email: str


class OneTimeLink(BaseModel):
    link: str = Field(description="Works once, and is not shown again.")
