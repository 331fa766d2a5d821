"""Records in the shapes that Segment and Shopify publish, and a way to send them."""

import asyncio
import json

from pricer.stream import kafka
from pricer.stream.publisher import publish
from pricer.times import rfc3339, wall_clock

SOURCES = """
[[sources]]
topic = "{0}.clicks"
preset = "segment"
kind = "view"

[[sources]]
topic = "{0}.orders"
preset = "shopify"
"""


def segment(event, id, ts=None, **properties):
    return {
        "type": "track",
        "event": event,
        "messageId": f"ajs-next-{id}",
        "anonymousId": f"visitor-{id}",
        "userId": None,
        "timestamp": precisely(ts),
        "context": {
            "library": {"name": "analytics.js", "version": "next-1.70.0"},
            "page": {"path": "/products/a", "referrer": "", "url": "https://shop.test/products/a"},
            "userAgent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
            "locale": "en-US",
        },
        "properties": {"currency": "usd", **properties},
    }


def view(id, sku, price, ts=None):
    return segment("Product Viewed", id, ts, product_id="1", sku=sku, name="A thing", price=price)


def line(sku, price, quantity=1, discount=0):
    return {
        "id": 5_000_000_000,
        "sku": sku,
        "variant_id": None,
        "title": "A thing",
        "price": f"{price:.2f}",
        "quantity": quantity,
        "total_discount": "0.00",
        "discount_allocations": [{"amount": f"{discount:.2f}"}] if discount else [],
    }


def order(id, *lines, ts=None):
    whole = {"id": id, "created_at": precisely(ts), "currency": "USD", "customer": None}
    return whole | {"line_items": list(lines)}


def refund(id, order_id, sku, quantity, subtotal):
    returned = {"quantity": quantity, "subtotal": subtotal, "line_item": line(sku, 1)}
    return {"id": id, "order_id": order_id, "refund_line_items": [returned]}


def precisely(ts):
    ts = ts or wall_clock()
    return f"{rfc3339(ts)[:19]}.{ts % 1000:03}Z"


def parcels(topic, partitions, records, first=0):
    """With no keys, and spread over all the partitions."""
    values = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in records]
    return [
        (topic, (first + n) % partitions, [(None, value, []) for value in values[n::partitions]])
        for n in range(partitions)
    ]


def send(live, topic, partitions, records):
    async def job():
        async with kafka.producer(live.settings) as producer:
            await publish(producer, parcels(topic, partitions, records))

    asyncio.run(job())
