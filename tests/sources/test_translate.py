"""From a shop's records to events."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import encode

from pricer import InputError
from pricer.catalog import parse_catalog
from pricer.engine.receipts import Refused
from pricer.events import Arrival, Order, Record, read_outcome
from pricer.stream.sources.sample import examine
from pricer.stream.sources.translate import Translator
from tests.sources.shapes import line, order, refund, segment, view

NOW = 1_800_000_000_000
PRODUCTS = {"tee": {"variants": ["S", "M"]}, "pot": {}, "7": {}}
PLAIN = {"kind": "order", "id": "id", "lines": "line_items", "product": "sku", "price": "price"}


def catalog(**source):
    document = {"defaults": {"prices": [20]}, "products": PRODUCTS}
    return parse_catalog(document | {"sources": [{"topic": "t", **source}]})


def record(value):
    return Record(
        timestamp=NOW, value=value if type(value) is bytes else json.dumps(value).encode()
    )


def translate(value, **source):
    counts = Counter()
    return Translator(catalog(**source), "t").events(record(value), counts), +counts


def test_segments_events():
    def read(value):
        return translate(value, preset="segment")

    assert read(view(1, "M", 19.99, NOW - 5)) == (
        [Arrival("ajs-next-1", "tee", NOW - 5, "visitor-1", shown_price=19.99)],
        {"view": 1},
    )
    assert read(segment("Product Viewed", 1, NOW, product_id=7))[0][0].product == "7"
    assert read(view(1, "gone", 5)) == ([], {"outside": 1})
    assert read(segment("Cart Viewed", 1)) == ([], {"skipped": 1})
    assert read(segment("Product Viewed", 1, sku="pot", currency="EUR")) == ([], {"skipped": 1})

    lines = [{"sku": "pot", "price": 20, "quantity": 2}, {"sku": "gone", "price": 10}]
    details = {"order_id": "A", "products": lines, "discount": 5}
    assert read(segment("Order Completed", 2, NOW, **details)) == (
        [Order("pot", "bought", "A", "visitor-2", 2, 20, 36, ts=NOW)],
        {"order": 1, "outside": 1},
    )
    [back, unknown] = read(segment("Order Refunded", 3, NOW, order_id="A", products=lines))[0]
    assert back == Order("pot", "refunded", "A", None, 2, None, 40, "ajs-next-3")
    assert unknown.if_known


def test_shopifys_webhooks():
    def read(value):
        return translate(value, preset="shopify")

    lines = line("S", 20, 2, discount=3), line(None, 5), line("M", 20), line("pot", 18.5)
    assert read(order(820982911946154508, *lines, ts=NOW)) == (
        [
            Order("tee", "bought", "820982911946154508", None, 3, 20, 57, ts=NOW),
            Order("pot", "bought", "820982911946154508", None, 1, 18.5, 18.5, ts=NOW),
        ],
        {"order": 3, "outside": 1},
    )
    assert read(refund(9, 1, "M", 1, 18.5))[0] == [
        Order("tee", "refunded", "1", None, 1, None, 18.5, "9")
    ]
    assert read({"id": 9, "order_id": 1, "refund_line_items": []}) == ([], {"skipped": 1})
    odd = line("CREDIT", -5), line("cloth", 3, 1.5) | {"title": "Half an \ud83d"}, line("pot", 20)
    assert read(order(1, *odd, ts=NOW))[1] == {"order": 1, "outside": 2}
    assert read(order(1, line(None, 5), ts=NOW)) == ([], {"outside": 1})
    assert read(order(1, line("pot", 20), ts=NOW - 50 * 86_400_000)) == ([], {"skipped": 1})


def test_a_shops_own_paths():
    paths = {"id": "meta.ids.0", "product": "item.code", "price": "cents", "time": "at"}
    value = {
        "meta": {"ids": [4], "v": 2},
        "item": {"code": " pot "},
        "cents": "1999",
        "at": NOW / 1000,
    }
    source = {"kind": "view", "where": {"meta": {"v": [1, 2]}}, "cents": True, **paths}
    expected = [Arrival("4", "pot", NOW, shown_price=19.99)]
    assert translate(value, **source)[0] == expected
    assert translate(b"\0\0\0\0\7" + json.dumps(value).encode(), **source)[0] == expected


@pytest.mark.parametrize(
    ("value", "edit", "reason", "said"),
    [
        (
            order(1, line("pot", 20)),
            {"product": "SKU"},
            "invalid",
            "product = 'SKU' finds nothing. Line 1 has: .*sku",
        ),
        (
            order(1, line("pot", 20)),
            {"quantity": "qty"},
            "invalid",
            r"^source 1 \(orders on t\): quantity",
        ),
        (order(1), {"lines": "items"}, "invalid", "The record has: line_items, id"),
        (order(1, line("pot", -20)), {}, "invalid", "its price, '-20.00'"),
        (order(1, line("pot", 2, 1.5)), {"quantity": "quantity"}, "invalid", "not a whole number"),
        (order(1) | {"currency": "EUR"}, {"currency": "currency"}, "invalid", "in EUR, not USD"),
        (b"\0\0\0\0\1\x06pot", {}, "not_json", "Avro or Protobuf"),
        (b"Obj\1...", {}, "not_json", "Avro"),
        (b"<order/>", {}, "not_json", "not JSON"),
        (b"[]", {}, "invalid", "not a JSON object"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(value, edit, reason, said):
    with pytest.raises(Refused, match=said) as refused:
        translate(value, **PLAIN | edit)
    assert refused.value.reason == reason
    found = catalog(**PLAIN | edit)
    assert examine(found, found.sources[0], [record(value)]).is_broken


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"kind": "sale"}, "source 1: kind"),
        ({"preset": "shopfy"}, "Did you mean 'shopify'"),
        (PLAIN | {"prize": "price"}, "Did you mean 'price'"),
        (PLAIN | {"id": "a..b"}, "id: 'a..b' is not a path"),
        ({"preset": "shopify", "kind": "refund"}, "refunds need their orders"),
    ],
)
def test_a_wrong_source_is_named(source, said):
    with pytest.raises(InputError, match=said):
        catalog(**source)


def test_check_sees_that_prices_are_in_cents():
    found = catalog(**PLAIN)
    assert examine(found, found.sources[0], [record(order(1, line("pot", 2000)))]).is_broken


_KEYS = "id order_id line_items refund_line_items line_item sku price quantity subtotal created_at"
_ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["pot", "", "9" * 400]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS.split()), inner)
    ),
)


@given(st.sampled_from(_KEYS.split()), _ANYTHING, st.booleans(), st.booleans())
def test_any_record_gives_valid_events_or_is_refused(key, odd, is_refund, in_line):
    value = refund(2, 1, "pot", 1, 20) if is_refund else order(1, line("pot", 20), ts=NOW)
    (value["refund_line_items" if is_refund else "line_items"][0] if in_line else value)[key] = odd
    try:
        events = translate(value, preset="shopify")[0]
    except Refused:
        return
    assert [read_outcome(encode(event)) for event in events] == events


@given(
    st.lists(
        st.tuples(st.sampled_from(["S", "M", "pot"]), st.integers(1, 9999), st.integers(1, 9)),
        min_size=1,
    ),
    st.integers(0, 99),
)
def test_an_orders_lines_add_up_to_the_cent(lines, share):
    whole = sum(cents * units for _, cents, units in lines)
    products = [
        {"sku": sku, "price": cents / 100, "quantity": units} for sku, cents, units in lines
    ]
    discount = whole * share // 100
    value = segment("Order Completed", 1, NOW, products=products, discount=discount / 100)
    assert (
        sum(round(100 * each.paid) for each in translate(value, preset="segment")[0])
        == whole - discount
    )
