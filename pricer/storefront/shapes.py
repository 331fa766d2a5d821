"""The gateway's requests and replies, and their OpenAPI description."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, json

from pricer.engine.feed import Feed
from pricer.events import Amount, Name, NextPrice, Order, Outcome, Quote

MOST_IN_A_PAGE = 100


class Ask(Struct, forbid_unknown_fields=True):
    """Give `product` for one quote, or `products` for a page of them."""

    product: Name | None = None
    products: Annotated[list[Name], Meta(min_length=1, max_length=MOST_IN_A_PAGE)] | None = None
    buyer: Name | None = None
    segment: Name | None = None
    min_price: Amount | None = None
    max_price: Amount | None = None
    deadline_ms: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class Unpriced(Struct):
    product: str
    error: str
    price: None = None


class Page(Struct):
    quotes: list[Any]  # each a Quote, or Unpriced


class Accepted(Struct):
    accepted: bool = True
    order: str | int | UnsetType | None = UNSET  # to refund it by


class Problem(Struct):
    error: str


def openapi() -> dict[str, Any]:
    kinds = Ask, Quote, Unpriced, Page, Outcome, Order, Accepted, NextPrice, Feed, Problem
    references, schemas = json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    ask, quote, unpriced, page, outcome, order, accepted, price, feed, problem = references
    schemas["Page"]["properties"]["quotes"]["items"] = {"anyOf": [quote, unpriced]}

    def body(schema: object, description: str) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    def operation(summary: str, reply: object, **parts: Any) -> dict[str, Any]:
        replies = {
            "200": body(reply, "Done."),
            "4XX": body(problem, "The request is wrong, and the error names the field."),
            "503": body(problem, "Overloaded, or Kafka did not answer. Try again."),
        }
        return {"summary": summary, "responses": replies, **parts}

    def takes(schema: object) -> dict[str, Any]:
        return body(schema, "JSON, at most 64 KiB.") | {"required": True}

    product = {"name": "product", "in": "path", "required": True, "schema": {"type": "string"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "pricer gateway", "version": "1"},
        "paths": {
            "/quotes": {
                "post": operation(
                    "Price one buyer. Past the deadline, the likeliest price.",
                    {"oneOf": [quote, page]},
                    requestBody=takes(ask),
                )
            },
            "/outcomes": {
                "post": operation(
                    "Report an outcome. 200 means that Kafka has it.",
                    accepted,
                    requestBody=takes({"anyOf": [outcome, order]}),
                )
            },
            "/prices": {
                "get": operation(
                    "Every price, or those that changed since a time. `format` is json or csv.",
                    feed,
                    parameters=[
                        {"name": name, "in": "query", "schema": {"type": "string"}}
                        for name in ("since", "format")
                    ],
                )
            },
            "/prices/{product}": {
                "get": operation(
                    "The next price. Asking is not an arrival.", price, parameters=[product]
                )
            },
        },
        "security": [{}, {"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
