"""The engine: all the products of one partition. Every caller prices and counts through it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pricer.catalog import USUAL_PRODUCT, Catalog
from pricer.engine.advising import refit
from pricer.engine.announcer import Alarms, announce
from pricer.engine.commands import apply_command, check_command
from pricer.engine.join import OutcomeJoin
from pricer.engine.keys import buyer_key, product_salt, quote_key
from pricer.engine.listing import Listing
from pricer.engine.priors import CategoryPriors, Relatives
from pricer.engine.products import Products
from pricer.engine.receipts import MAX_OVERPAYMENT, Refused
from pricer.engine.rules import PriceRules, terms_of
from pricer.engine.shop_sales import ShopSales
from pricer.engine.shown import as_shown
from pricer.engine.snapshot import Snapshot, Waiting
from pricer.engine.state import NEVER, Terms
from pricer.events import (
    ORDER,
    Arrival,
    Command,
    DeadLetter,
    Envelope,
    Kind,
    NextPrice,
    Outcome,
    Pause,
    Quote,
    Record,
    Refusal,
    Reset,
    Unquoted,
)
from pricer.times import DAY, epoch_ms


@dataclass(slots=True)
class Batch:
    now: int
    arrivals: Sequence[tuple[Arrival, Envelope]] = ()
    outcomes: Sequence[tuple[Outcome, Envelope]] = ()
    # These hold once the batch has been read. See `Progress`.
    watermark: int = 0
    shop_watermark: int = 0
    commands: Sequence[tuple[Command, Envelope]] = ()
    # Quotes made earlier, to enter as they were, each with any terms that came into force with it.
    # A batch with these, even none, follows the log and not today's catalog.
    recorded: Sequence[tuple[Quote, Arrival, Terms | None]] | None = None
    # Records that the driver has dealt with, for the count of inputs.
    unreadable: Sequence[DeadLetter] = ()
    rerouted: int = 0
    repeated: int = 0
    announces: bool = True  # if not, changed next prices wait for a later batch


@dataclass(slots=True)
class Outputs:
    quotes: list[Quote] = field(default_factory=list)
    prices: list[NextPrice] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)  # products whose price is withdrawn
    dead_letters: list[DeadLetter] = field(default_factory=list)
    terms: dict[int, Terms] = field(default_factory=dict)  # by the first quote made under them


class Engine:
    def __init__(
        self,
        catalog: Catalog,
        snapshot: Snapshot | None = None,
        priors: CategoryPriors | None = None,
        most_waiting_bytes: float = float("inf"),
        is_stored: bool = True,
        is_whole_shop: bool = True,
    ) -> None:
        self.products = Products(
            snapshot or Snapshot(), catalog.currency, is_stored, most_waiting_bytes
        )
        self.progress, self.quotes = self.products.progress, self.products.quotes
        self.adopted = 0  # recorded quotes that were new to it
        self.unannounced: list[str] = []
        self._priors, self._outputs = priors or CategoryPriors(), Outputs()
        self._due: dict[str, OutcomeJoin] = {}  # changed since their last announcement
        self._announces = False
        self._alarms = Alarms()
        self._owned: Sequence[str] = ()
        # The products that it fits the shop's model to. A worker's partitions are given advice.
        self.shop: Callable[[], Relatives] | None = self._listed if is_whole_shop else None
        self._listing: Listing | None = None
        self.catalog = catalog
        self.use(catalog)

    def use(self, catalog: Catalog, owned: Sequence[str] | None = None) -> None:
        """Take up a catalog, and announce the `owned` products. Quotes keep their terms."""
        if self.shop and catalog.products != self.catalog.products:
            self.progress.refit.at = 0
        self.catalog = catalog
        self._rules: dict[str, PriceRules] = {}
        if owned is not None:
            self._owned, self._announces = owned, True
        self.unannounced = list(reversed(self._owned))
        if self._announces:
            self.unannounced += self.products.joins.keys() - catalog.products.keys()

    def step(self, batch: Batch) -> Outputs:
        progress, live = self.progress, batch.recorded is None
        progress.clock = max(progress.clock, batch.now)
        progress.inputs.rerouted += batch.rerouted
        progress.inputs.duplicate += batch.repeated
        progress.inputs.dead_lettered += len(batch.unreadable)
        self._outputs = Outputs(dead_letters=list(batch.unreadable))
        for command, envelope in batch.commands:
            self._command(command, envelope, live)
        if batch.recorded:
            self._adopt(batch.recorded)
        # Outcomes first, so that the batch's own sales count against the stock before it quotes.
        early = self._join(batch.outcomes, live) if batch.outcomes else []
        if batch.arrivals:
            self.refit_if_due()
            self._quote(batch.arrivals)
        early = self._join(early, live) if batch.arrivals and early else early
        for outcome, envelope in self._join_orders(early) if live and early else early:
            self._wait(outcome, envelope, live)
        self.advance(batch.watermark, batch.shop_watermark)
        for waiting in self.products.waiting.take_excess(progress.shop_watermark) if live else ():
            message = "no quote has this id, and too many outcomes are waiting for their arrivals"
            self._reject(waiting.source, "unknown_id", message)
        if self._announces and live:
            self._due.update(self.products.touched)
            self.unannounced += self._alarms.due(progress.clock)
            if batch.announces:
                names, self._due = self._due, {}
                self._outputs.prices = self._announce(names)
        return self._outputs

    def rules(self, name: str) -> PriceRules | None:
        """None if the catalog lacks the product."""
        rules = self._rules.get(name)
        if rules is None and (product := self.catalog.products.get(name)):
            join = self.products.touched[name] = self.products.join(name)
            rules = self._rules[name] = PriceRules(product, join, self.catalog.seed, self._priors)
        return rules

    def refit_if_due(self) -> None:
        """Before a batch of quotes, and never within one, so their order makes no difference."""
        due = self.progress.refit
        if (due.sales_left <= 0 or due.at <= self.progress.clock) and self.shop:
            due.at = due.sales_left = NEVER
            if listed := self.shop():
                refit(shop := ShopSales(listed, self._listing), due, self.progress.clock)
                self._listing = shop.listing

    def _listed(self) -> Relatives:
        products, join = self.catalog.products, self.products.join
        return [(each, join(name).state) for name, each in products.items() if each.list_price]

    def terms(self, name: str, as_stored: bool) -> Terms:
        """For a log's quotes. Failing stored ones and the catalog's, the defaults."""
        join = self.products.join(name)
        if as_stored and join.state.terms.window:
            return join.state.terms
        return terms_of(self.catalog.products.get(name, USUAL_PRODUCT), join)

    def advance(self, watermark: int, shop_watermark: int) -> None:
        progress = self.progress
        if watermark > progress.watermark:
            progress.watermark = watermark
            self.products.expire()
        if (forgotten := min(shop_watermark, progress.watermark)) > progress.shop_watermark:
            progress.shop_watermark = forgotten
            for waiting in self.products.waiting.take_overdue(forgotten):
                message = "no quote has this id: its arrival never came, or it is forgotten"
                self._reject(waiting.source, "unknown_id", message)

    def announce_next(self) -> list[NextPrice]:
        """Of one product with no traffic. It may need a plan, so the caller sets the pace."""
        return self._announce([self.unannounced.pop()])

    def rewind(self, now: int) -> None:
        """Take back the times that were stored while a clock ran ahead."""
        progress = self.progress
        progress.clock, progress.refit.at = min(progress.clock, now), 0
        if progress.watermark > now:  # it is not known how much has really been read
            progress.watermark = progress.shop_watermark = 0
        for join in self.products.joins.values():
            join.rewind(now)
        self.products.touched |= self.products.joins

    def _command(self, command: Command, envelope: Envelope, live: bool) -> None:
        if command.product is None:
            self.progress.paused = isinstance(command, Pause)
            self.progress.inputs.applied += 1
            self.unannounced = list(reversed(self._owned))
            return
        try:
            if live:
                if (rules := self.rules(command.product)) is None:
                    self._reject_product(command.product, envelope)
                    return
                check_command(rules.product, command)
            join = self.products.join(command.product)
            if isinstance(command, Reset):
                self.progress.refit.at = 0
            product = self.catalog.products.get(command.product)
            self._count_input(apply_command(join, command, product), join)
        except Refused as refused:
            self._reject(envelope, refused.reason, str(refused))

    def _quote(self, arrivals: Sequence[tuple[Arrival, Envelope]], kind: Kind = "view") -> None:
        """`kind` is for those that have been shown a price already."""
        known, all_rules, store = [], self._rules, self.quotes
        for arrival, envelope in arrivals:
            rules = all_rules.get(arrival.product) or self.rules(arrival.product)
            if rules is None:
                self._reject_product(arrival.product, envelope)
                continue
            buyer = rules.join.buyer_key(arrival.buyer) if arrival.buyer else None
            key = quote_key(arrival.id, rules.join.salt)
            known.append((key, buyer, rules, arrival, envelope.timestamp))
        store.recall([row[0] for row in known])
        store.recall_offers_to([row[1] for row in known if row[1]])

        now, in_use, waiting = self.progress.clock, store.in_use, self.products.waiting.queues
        code, scale = self.catalog.currency.code, self.catalog.currency.scale
        published, touched, repeats = self._outputs.quotes, self.products.touched, 0
        for key, buyer, rules, arrival, sent in known:
            if key in in_use and (quote := store.find(key)):
                repeats += 1  # the shop asked again, so it gets the same answer again
            else:
                join = touched[arrival.product] = rules.join
                if arrival.shown_price is None:
                    is_stale = now - sent > rules.product.stale_after
                    quote = rules.quote(key, now, arrival, buyer, is_stale)
                else:
                    stated, ts = round(arrival.shown_price * scale), epoch_ms(arrival.ts) or sent
                    choice, days_ago = as_shown(rules, kind, stated, ts or now, now, buyer)
                    place = rules.product.window, arrival.segment, buyer, kind, days_ago
                    quote = join.enter(key, choice, now, *place)
                if not join.state.terms_noted:
                    join.state.terms_noted = True
                    self._outputs.terms[len(published)] = join.state.terms
            price, ts = quote.price and quote.price / scale, quote.ts
            terms = quote.probability, quote.reason, ts, ts + quote.window, quote.opens_period
            published.append(sent_out := Quote(arrival.id, arrival.product, price, code, *terms))
            if quote.kind:
                sent_out.kind, sent_out.days_ago = quote.kind, quote.days_ago
            if key in waiting:
                self._answer_waiting(key)
        if kind == "view":  # an order is one input, and its outcome counts that
            self.progress.inputs.duplicate += repeats
            self.progress.inputs.applied += len(known) - repeats

    def _join_orders(
        self, strays: list[tuple[Outcome, Envelope]]
    ) -> list[tuple[Outcome, Envelope]]:
        """Makes quotes for the purchases that need none, and returns the rest."""
        arrivals: dict[tuple[str, str], tuple[Arrival, Envelope]] = {}
        orders, rest = [], []
        for outcome, envelope in strays:
            product = self.catalog.products.get(outcome.product)
            if not (isinstance(outcome, Unquoted) and outcome.result == "bought" and product):
                rest.append((outcome, envelope))
            elif product.currency.minor(outcome.price or 0) > MAX_OVERPAYMENT * product.prices[-1]:
                message = f"{outcome.price:g} is far above every price of {product.name!r}"
                self._reject(envelope, "implausible_amount", message)
            else:
                arrivals.setdefault((outcome.product, outcome.id), (outcome.arrival(), envelope))
                orders.append((outcome, envelope))
        if not orders:
            return rest
        self._quote([*arrivals.values()], "order")
        return self._join(orders + rest, True)

    def _adopt(self, recorded: Sequence[tuple[Quote, Arrival, Terms | None]]) -> None:
        store, joins = self.quotes, [self.products.join(quote.product) for quote, *_ in recorded]
        keys = [quote_key(q.id, join.salt) for join, (q, *_) in zip(joins, recorded, strict=True)]
        store.recall(keys)
        store.recall_offers_to(
            buyer_key(arrival.buyer, join.salt)
            for join, (_, arrival, _) in zip(joins, recorded, strict=True)
            if arrival.buyer
        )
        for key, join, (quote, arrival, terms) in zip(keys, joins, recorded, strict=True):
            if (known := store.find(key)) and known.ts == quote.ts:
                continue
            if terms:
                join.use(terms)
            if quote.opens_period:
                segment = arrival.segment if arrival.segment in join.state.terms.segments else None
                join.queue(segment).state.cut_at = join.queue(segment).state.offered
            price = None if quote.price is None else self.catalog.currency.minor(quote.price)
            choice, window = (price, quote.probability, quote.reason), quote.expires - quote.ts
            buyer = join.buyer_key(arrival.buyer)
            place = window, arrival.segment, buyer, quote.kind, quote.days_ago
            join.enter(key, choice, quote.ts, *place)
            self.products.touched[join.name] = join
            if quote.kind != "order":
                self.adopted += 1
                self.progress.inputs.applied += 1
            if key in self.products.waiting.queues:
                self._answer_waiting(key)

    def _join(
        self, outcomes: Sequence[tuple[Outcome, Envelope]], live: bool
    ) -> list[tuple[Outcome, Envelope]]:
        """Returns those that have no quote yet."""
        joins, strays = self.products.joins, []
        if live:  # so that an edit's terms, such as a new stock, come before the sales after it
            for name in {outcome.product for outcome, _ in outcomes} - self._rules.keys():
                self.rules(name)
        keys = [
            quote_key(outcome.id, join.salt) if (join := joins.get(outcome.product)) else 0
            for outcome, _ in outcomes
        ]
        self.quotes.recall(keys)
        find, touched, inputs = self.quotes.find, self.products.touched, self.progress.inputs
        for key, (outcome, envelope) in zip(keys, outcomes, strict=True):
            try:
                if (quote := find(key)) is None:
                    strays.append((outcome, envelope))
                elif (join := joins[outcome.product]).record(quote, outcome):
                    inputs.applied += 1
                    touched[outcome.product] = join
                else:
                    inputs.duplicate += 1
            except Refused as refused:
                self._reject(envelope, refused.reason, str(refused))
        return strays

    def _wait(self, outcome: Outcome, envelope: Envelope, live: bool) -> None:
        product = self.catalog.products.get(outcome.product)
        if product is None and isinstance(outcome, Unquoted) and outcome.if_known:
            self.progress.inputs.applied += 1  # there was no sale to undo
            return
        if product is None and live:
            self._reject_product(outcome.product, envelope)
            return
        # A shop's refunds may come by another road than its orders, and hours ahead of them.
        patience = max(product.window if product else 0, DAY * outcome.id.startswith(ORDER))
        clock = self.progress.clock
        waiting = Waiting(outcome.storable(), Record.of(envelope), clock + patience, clock)
        try:
            self.products.waiting.add(quote_key(outcome.id, product_salt(outcome.product)), waiting)
        except Refused as refused:
            self._reject(envelope, refused.reason, str(refused))

    def _answer_waiting(self, key: int) -> None:
        self._join([(each.outcome, each.source) for each in self.products.waiting.take(key)], False)

    def _announce(self, names: Iterable[str]) -> list[NextPrice]:
        prices = []
        for name in names:
            join = self.products.touched[name] = self.products.join(name)  # it may get a new plan
            if rules := self.rules(name):
                news, at = announce(rules, self.progress.clock, bool(self.catalog.sources))
                prices += [news] if news else []
                self._alarms.set(name, at)
            elif join.state.announced or join.state.shelf_reason:
                join.state.announced = 0
                join.take_off_shelf(self.progress.clock)
                self._outputs.retired.append(name)
        return prices

    def _count_input(self, changed: bool, join: OutcomeJoin) -> None:
        if changed:
            self.progress.inputs.applied += 1
            self.products.touched[join.name] = join
        else:
            self.progress.inputs.duplicate += 1

    def _reject(self, envelope: Envelope, reason: Refusal, message: str) -> None:
        self.progress.inputs.dead_lettered += 1
        self._outputs.dead_letters.append(DeadLetter(Record.of(envelope), reason, message))

    def _reject_product(self, name: str, envelope: Envelope) -> None:
        self._reject(envelope, "unknown_product", f"the catalog has no product {name!r}")
