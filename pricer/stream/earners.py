"""Workers agree on which products earn most, since only those get series of their own."""

import asyncio
from functools import partial
from typing import Any

from msgspec import json

from pricer.monitoring.scoreboard import Scoreboard
from pricer.stream.services import Services

_EVERY_SECONDS = 5


async def keep_naming(services: Services, board: Scoreboard) -> None:
    client, key = services.store.client, f"{services.store.namespace}:earners"
    retry: Any = partial(services.outages.retry, "rank the products")
    told: dict[int, bytes] = {}
    while True:
        await asyncio.sleep(_EVERY_SECONDS if told else 0.5)
        if board.names_them_all:
            continue
        stored = await retry(partial(client.hgetall, key))
        told = {int(number): ranking for number, ranking in stored.items()}
        for number in list(board.sheets):
            if number in board.sheets:
                if told.get(number) != (ranking := json.encode(board.top_earners(number))):
                    await retry(partial(client.hset, key, number, ranking))
                told[number] = ranking
                await asyncio.sleep(0.01)
        rankings = (json.decode(each, type=dict[str, int]) for each in told.values())
        board.name_first({name: margin for each in rankings for name, margin in each.items()})
