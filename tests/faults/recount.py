"""The books, worked out again from the topics alone. It shares no code with the engine."""

import json
from collections import Counter, defaultdict


class Recount:
    def __init__(self):
        self.records = 0
        self.buyers, self.quotes = {}, {}
        self.results, self.quantities, self.shown = defaultdict(set), {}, {}
        self.garbage, self.dead, self.two_prices = set(), set(), set()

    def read(self, role, record):
        if role == "dead_letters":
            told = dict(record.headers)
            self.dead.add((told["topic"].decode(), int(told["partition"]), int(told["offset"])))
            return
        self.records += role != "quotes"
        try:
            event = json.loads(record.value)
        except ValueError:
            self.garbage.add((record.topic, record.partition, record.offset))
            return
        if role == "quotes":
            if self.quotes.setdefault(event["id"], event) != event:
                self.two_prices.add(event["id"])
        elif "result" not in event:
            self.buyers[event["id"]] = event.get("buyer")
        elif event["id"].startswith("ghost"):  # it never had an arrival
            self.garbage.add((record.topic, record.partition, record.offset))
        else:
            self.results[event["id"]].add(event["result"])
            if "price" in event:
                self.shown[event["id"]] = event["price"]
            if event["result"] == "bought":
                self.quantities[event["id"]] = event["quantity"]

    def books(self):
        """Counts by (product, price, measure). Revenue is in cents."""
        offers, books = defaultdict(list), Counter()
        for id, quote in self.quotes.items():
            results, cents = self.results[id], round(self.shown.get(id, quote["price"]) * 100)
            paid = cents * self.quantities.get(id, 0) * ("refunded" not in results)
            if quote["reason"] == "stale" or "void" in results:
                books[quote["product"], None, "excluded"] += paid
            else:  # no run outlasts a buyer's standing price, so a buyer is one offer
                offer = quote["product"], cents, self.buyers[id] or id
                offers[offer].append(("bought" in results, paid))
        for (product, cents, _), quotes in offers.items():
            books[product, cents, "offers"] += 1
            books[product, cents, "sales"] += any(bought for bought, _ in quotes)
            books[product, cents, "revenue"] += sum(paid for _, paid in quotes)
        return +books

    def faults(self, status, web):
        """Everything in which Redis and the topics disagree."""
        stored = Counter()
        for name, account in status.states.items():
            stored[name, None, "excluded"] = account.excluded_revenue
            for cents, arm in account.arms.items():
                for measure in ("offers", "sales", "revenue"):
                    stored[name, cents, measure] = getattr(arm, measure)
        books, inputs = self.books(), status.inputs
        accounted = inputs.applied + inputs.duplicate + inputs.rerouted + inputs.dead_lettered
        found = {
            "arrivals with no quote": len(self.buyers.keys() - self.quotes.keys()),
            "ids with two quotes": len(self.two_prices),
            "counts that differ": sum(books[key] != stored[key] for key in books | stored),
            "inputs unaccounted for": self.records - accounted,
            "dead letters missing or extra": len(self.garbage ^ self.dead),
            "fallbacks never voided": sum("void" not in self.results[id] for id in web.fallbacks),
            "acknowledged outcomes lost": sum(
                r not in self.results[id] for id, r in web.acknowledged
            ),
        }
        return {fault: count for fault, count in found.items() if count}
