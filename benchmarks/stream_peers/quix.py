import os

from quixstreams import Application

from benchmarks.stream_peers import choose, learn, new_counts, quote
from pricer.settings import Settings


def price(event, state):
    if "result" not in event:
        index = choose(event["product"], lambda: state.get("counts") or new_counts())
        state.set(event["id"], index)
        return quote(event, index)
    if (index := state.get(event["id"])) is not None:
        counts = state.get("counts") or new_counts()
        learn(counts, index, event)
        state.set("counts", counts)
        state.delete(event["id"])
    return None


settings = Settings.from_variables()
app = Application(
    broker_address=settings.kafka,
    consumer_group=settings.namespace,
    auto_offset_reset="earliest",
    state_dir=os.environ["BENCHMARK_FOLDER"],
    loglevel="WARNING",
)
arrivals, outcomes, quotes = map(
    app.topic, (settings.topics.arrivals, settings.topics.outcomes, settings.topics.quotes)
)
events = app.dataframe(arrivals).concat(app.dataframe(outcomes))
events.apply(price, stateful=True).filter(lambda value: value is not None).to_topic(quotes)
app.run()
