import pytest

from pricer import Shop
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.times import DAY

ODD = '<img src=x onerror="alert(1)"></script>\x1b[31m'


@pytest.fixture(scope="session")
def traded(tmp_path_factory):
    """The state of a shop after 40 days, the last 3 with a promotion."""
    document = made_up_catalog(120, 1).document
    document["products"][ODD] = document["products"].pop("product 7") | {"category": ODD}
    shop = Shop(document, seed=1)
    play = Play(shop.catalog, shop, Trade(views=20_000, shop_mistake=0.4), 1)
    play.run(37)
    shop.promote(["product 3", ODD], name="Weekend", off="25%", end=play.now + 9 * DAY)
    play.run(3)
    shop.prices(ts=play.now)
    shop.save(path := tmp_path_factory.mktemp("traded") / "state")
    return path
