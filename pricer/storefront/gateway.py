"""The client over HTTP, for shops in any language."""

import asyncio
import hmac
import secrets
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from msgspec import UNSET, DecodeError, json
from msgspec.structs import replace

from pricer.engine.feed import Shelf, as_csv, feed
from pricer.errors import InputError, ServiceError
from pricer.events import MAX_EVENT_BYTES, Chance, NextPrice, Order, Quote, read_outcome
from pricer.storefront.client import Storefront
from pricer.storefront.shapes import Accepted, Ask, Page, Problem, Unpriced, openapi
from pricer.times import time_or_ago, wall_clock

_FORMS = {"csv": "text/csv", "json": "application/json"}
_read_ask = json.Decoder(Ask).decode
_OPEN = ("/health", "/alive", "/openapi.json")

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Gateway:
    def __init__(self, client: Storefront, token: str, deadline: float, capacity: int) -> None:
        self.client = client
        self.prices = client.published.latest
        self._token, self._deadline, self._room = token, deadline, capacity

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_EVENT_BYTES)
        app.router.add_post("/quotes", self._quotes)
        app.router.add_post("/outcomes", self._outcomes)
        app.router.add_get("/prices", self._feed)
        app.router.add_get("/prices/{product:.+}", self._price)
        app.router.add_get("/openapi.json", self._describe)
        app.router.add_get("/health", self._health)
        app.router.add_get("/alive", self._alive)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _OPEN:
            return await handler(request)
        if self._token:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
                return _problem(401, "Authorization: send `Bearer` and the gateway's token.")
        elif "Origin" in request.headers:
            # Otherwise any web page could post to a gateway on its visitor's own machine.
            return _problem(403, "Origin: call the gateway from your server, not from a browser.")
        if self._room <= 0:
            return _problem(503, "The gateway is full. Show the list price.")
        self._room -= 1
        try:
            return await handler(request)
        except InputError as error:
            return _problem(400, str(error))
        except ServiceError as error:
            return _problem(503, str(error))
        except web.HTTPClientError as error:
            return _problem(error.status, error.text or error.reason)
        finally:
            self._room += 1

    async def _quotes(self, request: web.Request) -> web.Response:
        ask = await _read(request, _read_ask)
        if (ask.product is None) == (ask.products is None):
            raise InputError("product: give either `product` or `products`.")
        deadline = ask.deadline_ms / 1000 if ask.deadline_ms else self._deadline
        details = {key: getattr(ask, key) for key in ("buyer", "segment", "min_price", "max_price")}
        if ask.product:
            self._check_known(ask.product)
            return _reply(await self.client.quote(ask.product, deadline, **details))

        async def quote(name: str) -> Quote | Unpriced:
            try:
                return await self.client.quote(name, deadline, **details)
            except InputError as error:
                return Unpriced(name, str(error))

        names = ask.products or []
        self._room -= len(names)
        try:
            return _reply(Page(await asyncio.gather(*map(quote, names))))
        finally:
            self._room += len(names)

    async def _outcomes(self, request: web.Request) -> web.Response:
        outcome = await _read(request, read_outcome)
        if outcome.product not in self.prices:  # one that has left the catalog may still sell
            self._check_known(outcome.product)
        if isinstance(outcome, Order) and outcome.order is None and not outcome.outcome_id:
            # It may arrive though Kafka does not say so, and a repeat must then be known for one.
            outcome.order = secrets.token_hex(12)
            try:
                await self.client.send(outcome)
            except ServiceError as error:
                raise ServiceError(f"{error} Give it the `order` {outcome.order}.") from None
        else:
            await self.client.send(outcome)
        return _reply(Accepted(True, outcome.order if isinstance(outcome, Order) else UNSET))

    async def _price(self, request: web.Request) -> web.Response:
        catalog, name = self.client.catalog, request.match_info["product"]
        self._check_known(item := catalog.items.get(name, name))
        product, now = catalog.products[item], wall_clock()
        if news := self.prices.get(item):
            shelf = Shelf.announced(news, catalog.currency)
            if shelf.price is None or shelf.within(product, now) == shelf:
                price = shelf.price and catalog.currency.major(shelf.price)
                return _reply(replace(news, product=name, price=price))
        usual = shelf.within(product, now).price if news else None
        price, code = catalog.currency.major(usual or product.fallback), catalog.currency.code
        return _reply(NextPrice(name, price, code, "fallback", [Chance(price, 1)], now))

    async def _feed(self, request: web.Request) -> web.Response:
        if (
            not self.client.published.is_read.is_set()
        ):  # a page of list prices would undo all the others
            raise ServiceError("The gateway has not read the prices yet. Keep those that you have.")
        catalog, since = self.client.catalog, request.query.get("since")
        moment = time_or_ago(since.replace(" ", "+")) if since else 0
        wants_csv = "text/csv" in request.headers.get("Accept", "")
        if (form := request.query.get("format", "csv" if wants_csv else "json")) not in _FORMS:
            raise InputError("format: give csv or json.")

        def shelf_of(name: str) -> Shelf | None:
            return (
                Shelf.announced(news, catalog.currency) if (news := self.prices.get(name)) else None
            )

        def body() -> bytes:
            found = feed(catalog, shelf_of, wall_clock(), moment)
            return (
                as_csv(found.prices, catalog.currency).encode()
                if form == "csv"
                else json.encode(found)
            )

        return web.Response(
            body=await asyncio.to_thread(body), content_type=_FORMS[form], charset="utf-8"
        )

    async def _describe(self, request: web.Request) -> web.Response:
        return _reply(openapi())

    async def _health(self, request: web.Request) -> web.Response:
        problem = self.client.trouble()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def _alive(self, request: web.Request) -> web.Response:
        """For whatever routes buyers here: with no Kafka the gateway still gives list prices."""
        return web.Response(text="ok\n")

    def _check_known(self, name: str) -> None:
        try:
            self.client.product(name)
        except InputError as error:
            raise web.HTTPNotFound(text=str(error)) from None


async def _read(request: web.Request, decode: Callable[[bytes], T]) -> T:
    try:
        async with asyncio.timeout(10):
            return decode(await request.read())
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    except web.RequestPayloadError:
        raise InputError("The body cannot be decoded as its Content-Encoding says.") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{str(error)[:300]}.") from None


def _reply(result: object, status: int = 200) -> web.Response:
    return web.Response(body=json.encode(result), status=status, content_type="application/json")


def _problem(status: int, error: str) -> web.Response:
    response = _reply(Problem(error), status)
    response.headers.update(
        {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status, {})
    )
    return response
