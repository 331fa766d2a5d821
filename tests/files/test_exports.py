"""From a shop's own product export to a catalog."""

import csv
import io
import random

import pytest

from pricer import InputError, Pricer, Shop
from pricer.catalog.file import load_catalog
from tests.live import pricer

SHOPIFY = """\
Handle,Title,Body (HTML),Type,Published,Option1 Name,Option1 Value,Variant SKU,Variant Price,\
Variant Compare At Price,Image Src,Gift Card,Cost per item,Price / International,Status
tee,Tee,"<p>Soft, and
light</p>",Shirts,true,Size,S,TEE-S,24.99,,a.jpg,false,9.50,,active
tee,,,,,,M,TEE-M,24.99,,b.jpg,,10.00,,
tee,,,,,,XXL,TEE-XXL,29.99,,,,11.00,,
tee,,,,,,,,,,c.jpg,,,,
mug,Mug,,Kitchen,true,Title,Default Title,,12.00,15.00,,false,4.255,,active
cap,Cap,,Hats,true,Size,S,'0042,18.00,,,false,6,,active
old,Old,,Hats,false,Title,Default Title,OLD,5.00,,,false,1,,archived
gift,Gift,,,true,Title,Default Title,GIFT,50.00,,,true,,,active
"""
WOOCOMMERCE = """\
\ufeffID,Type,SKU,Name,Published,"Sale price","Regular price",Categories,Parent,"Cost of goods"
10,variable,,Hoodie,1,,,"Clothes > Tops, Sale",,
11,variation,HOOD-S,Hoodie - S,1,,45,,id:10,20
12,variation,HOOD-M,Hoodie - M,1,,45,,id:10,20
13,simple,,Belt,1,,"19,90",Clothes,,8
14,simple,SOCK,Socks,1,5,7,Clothes,,2
15,simple,DRAFT,Draft,-1,,7,Clothes,,2
"""
GOOGLE = """\
id\ttitle\tprice\titem_group_id\tproduct_type\tgoogle_product_category\tcost_of_goods_sold
a1\tLamp\t1299.00 EUR\t\t\tHome > Lighting\t700.00 EUR
b1\tRug, red\t89.95 EUR\trug\tRugs\tHome\t40.00 EUR
b2\tRug, blue\t89.95 EUR\trug\tRugs\tHome\t40.00 EUR
"""
AMAZON = """\
item-name\titem-description\tlisting-id\tseller-sku\tprice\tquantity\tasin1\tproduct-id
27" screen\tCafé\t01\tMON-27\t199.99\t3\tB01\tB01
"Best" mug\t\t02\tMUG\t9.99\t\tB02\tB02
No offer\t\t03\tNONE\t\t\tB03\tB03
"""


def init(folder, text, *options, encoding="utf-8"):
    (folder / "export.csv").write_bytes(text.encode(encoding))
    done = pricer("init", "export.csv", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return load_catalog(folder / "shop.toml"), done


def listed(catalog):
    return {
        name: (each.list_price, each.cost, each.category, each.variants, bool(each.hold))
        for name, each in catalog.products.items()
    }


def test_shopify(tmp_path):
    catalog, done = init(tmp_path, SHOPIFY)
    assert listed(catalog) == {
        "tee": (2499, 1000, "Shirts", ("TEE-S", "TEE-M"), False),
        "TEE-XXL": (2999, 1100, "Shirts", (), False),
        "mug": (1200, 426, "Kitchen", (), False),
        "0042": (1800, 600, "Hats", (), False),
        "GIFT": (5000, 0, None, (), True),
    }
    assert catalog.products["tee"].prices == (2199, 2299, 2399, 2499, 2599, 2699, 2799)
    assert "Cost:     Cost per item" in done.stdout
    assert done.stderr == "GIFT stays at its list price: it is a gift card.\n"


def test_woocommerce(tmp_path):
    assert listed(init(tmp_path, WOOCOMMERCE)[0]) == {
        "10": (4500, 2000, "Clothes > Tops", ("HOOD-S", "HOOD-M"), False),
        "13": (1990, 800, "Clothes", (), False),
        "SOCK": (700, 200, "Clothes", (), True),
    }


def test_google_merchant(tmp_path):
    catalog, _ = init(tmp_path, GOOGLE)
    assert catalog.currency.code == "EUR"
    assert listed(catalog) == {
        "a1": (129_900, 70_000, "Home > Lighting", (), False),
        "rug": (8995, 4000, "Rugs", ("b1", "b2"), False),
    }
    (tmp_path / "export.csv").write_text(GOOGLE.replace("EUR", "GBP"))
    with pytest.raises(InputError, match="it is EUR, but the export is in GBP"):
        load_catalog(tmp_path / "shop.toml")


def test_amazon_has_no_costs_so_it_needs_a_margin_or_a_choice_of_revenue(tmp_path):
    (tmp_path / "export.csv").write_bytes(AMAZON.encode("cp1252"))
    refused = pricer("init", "export.csv", cwd=tmp_path)
    assert (refused.returncode, "--margin" in refused.stderr) == (2, True)
    catalog, done = init(tmp_path, AMAZON, "--margin", "40%", encoding="cp1252")
    assert [(name, each.cost) for name, each in catalog.products.items()] == [
        ("MON-27", 11_999),
        ("MUG", 599),
    ]
    assert "line 4: NONE is left out: it has no price" in done.stderr
    assert "exists" in pricer("init", "export.csv", "--revenue", cwd=tmp_path).stderr
    (tmp_path / "shop.toml").unlink()
    assert init(tmp_path, AMAZON, "--revenue")[0].products["MUG"].cost == 0


def test_every_bad_row_is_reported_and_the_rest_are_priced(tmp_path):
    rows = "Artikel,Preis,cost,ceiling\nok,10,4,\ndear,10,12,\nnone,10,,\nodd,10,n/a,\nask,POA,4,\n"
    rows += "twice,10,4,\ntwice,11,4,\nsqueezed,10,4,3\n"
    catalog, done = init(tmp_path, rows, "--column", "product=Artikel", "--column", "price=Preis")
    held = {name: each.prices for name, each in catalog.products.items() if each.hold}
    assert held == dict.fromkeys(["dear", "none", "odd", "twice", "squeezed"], (1000,))
    assert [name for name in [*held, "ask"] if name not in done.stderr] == []
    shop = Shop(catalog)
    for day in range(3):
        prices = shop.prices(ts=day * 86_400_000)
        shop.observe([*prices], [*prices.values()], sales=[2] * 6, views=[50] * 6)
    assert shop.summary("dear")["margin"] == -12
    assert shop.summary()["shop"]["lift"]


def test_a_mistake_in_the_defaults_is_no_row_s_fault(tmp_path):
    init(tmp_path, GOOGLE)
    (file := tmp_path / "shop.toml").write_text(file.read_text().replace('"1d"', '"daily"'))
    with pytest.raises(InputError, match=r"defaults\.min_interval"):
        load_catalog(file)


@pytest.mark.parametrize("seed", range(12))
def test_however_it_is_saved_an_export_reads_the_same(seed, tmp_path):
    luck, text = random.Random(seed), io.StringIO()
    rows = [(f"sku {n}", luck.randrange(100, 300_000)) for n in range(20)]
    separator, case = luck.choice(",;\t|"), luck.choice([str.upper, str.title, str.lower])
    mark, sign = luck.choice(".,"), luck.choice(["", "$"])
    writer = csv.writer(text, delimiter=separator, lineterminator=luck.choice(["\n", "\r\n"]))
    writer.writerows([["Our products"], []] * luck.randrange(2))
    writer.writerow(map(case, ["notes", "sku", "unit price"]))
    for name, price in rows:
        note = luck.choice(["", 'a "b", c;\nd'])
        writer.writerow([note, f" {name}", f"{sign}{price // 100}{mark}{price % 100:02}"])
        writer.writerows([["", "", ""]] * luck.randrange(2))
    (tmp_path / "export.csv").write_text(text.getvalue(), newline="")
    (file := tmp_path / "shop.toml").write_text('export.file = "export.csv"')
    catalog = load_catalog(file)
    assert [(name, each.list_price) for name, each in catalog.products.items()] == rows
    assert not catalog.notes


def prices_of(list_price, ladder=None, **settings):
    ladder = {"min": "-15%", "max": "+15%"} | (ladder or {})
    summary = Pricer(ladder, list_price=list_price, **settings).summary()
    return [row["price"] for row in summary["prices"]]


def test_ladders_keep_endings_margins_floors_and_ceilings():
    assert prices_of(49.99) == [42.99, 44.99, 47.99, 49.99, 51.99, 54.99, 56.99]
    assert prices_of(4.99) == [4.29, 4.49, 4.79, 4.99, 5.19, 5.49, 5.69]
    assert prices_of(40, {"step": "10%", "ending": 0.95}) == [35.95, 40, 43.95]
    assert prices_of(100, cost=72, min_margin="20%") == [90, 95, 100, 105, 110, 115]
    assert prices_of(100, floor=95, ceiling=107) == [95, 100, 105]
    assert prices_of(100, ceiling=80) == [80]
    below_list = Pricer({"min": "-15%", "max": "0%"}, list_price=100, ceiling=92)
    assert below_list.quote().price == 90


@pytest.mark.parametrize("seed", range(50))
def test_a_ladder_stays_within_its_range(seed):
    luck = random.Random(seed)
    listed, low, high = round(10 ** luck.uniform(-1, 5), 2), luck.randrange(60), luck.randrange(60)
    ladder = {"min": f"-{low}%", "max": f"+{high}%", "step": f"{luck.randint(1, 20)}%"}
    prices = prices_of(listed, ladder | luck.choice([{}, {"ending": 0.99}]))
    assert listed in prices
    assert (
        listed * (1 - low / 100) - 1e-6 <= prices[0] <= prices[-1] <= listed * (1.0001 + high / 100)
    )


@pytest.mark.parametrize("batch", [1, 100])
def test_margin_is_after_tax_and_fees(batch):
    shop = Pricer([60, 120], cost=20, tax="20%", fee_share="10%", fee=2, policy="fixed")
    shop.record_many(shop.quote_many(batch).ids, [True] * batch)
    assert shop.summary()["margin"] == pytest.approx(batch * (60 / 1.2 - 6 - 2 - 20))
    assert prices_of(32, cost=20, tax="20%", fee_share="10%", fee=2)[0] == 30 + 2
