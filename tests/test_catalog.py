import pytest

from pricer import InputError
from pricer.catalog.file import load_catalog


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "shop.toml").write_text(text)
        return load_catalog(tmp_path / "shop.toml")

    return load


def test_money_is_exact_and_defaults_apply(load):
    catalog = load("""
        [defaults]
        window = "1h30m"
        [products.xbox]
        prices = { min = 49.99, max = 60, step = 5 }
        [products.palm]
        prices = [30, 10.1, 5]
        cost = 5
        window = "5s"
    """)
    xbox, palm = catalog.products.values()
    assert (xbox.prices, xbox.window) == ((4999, 5499, 5999), 5_400_000)
    assert (palm.prices, palm.window) == ((1010, 3000), 5000)


@pytest.mark.parametrize(
    ("top", "price", "minor"),
    [
        ('currency = "JPY"', 500, 500),
        ('currency = "kwd"', 1.005, 1005),
        ("decimals = 4", 0.002, 20),
    ],
)
def test_the_currency_sets_the_minor_unit(load, top, price, minor):
    assert load(f"{top}\n[products.a]\nprices = [{price}]").products["a"].prices == (minor,)


@pytest.mark.parametrize(
    ("body", "key", "fix"),
    [
        ("", "products.a.prices", "give a list"),
        ("price = [1]", "products.a.price", "Did you mean 'prices'"),
        ("prices = []", "products.a.prices", "from 1 to 200"),
        ('prices = ["$5"]', "products.a.prices", "no quotes or sign"),
        ("prices = [true]", "products.a.prices", "not a number"),
        ("prices = [nan]", "products.a.prices", "not between"),
        ("prices = [-1]", "products.a.prices", "not between"),
        ("prices = [0, 1]", "products.a.prices", "Remove it"),
        ("prices = [1.999]", "products.a.prices", "Round it"),
        ("prices = [2, 2.0]", "products.a.prices", "each price once"),
        ("prices = { min = 9, max = 1, step = 1 }", "products.a.prices", "Swap"),
        ("prices = { min = 1, max = 1e9, step = 0.01 }", "products.a.prices", "larger"),
        ("prices = { min = 1 }", "products.a.prices: max", "missing"),
        ("prices = [1]\ncost = 2", "products.a.prices", "above the cost"),
        ("prices = [1]\nlist_price = 2", "products.a.list_price", "Add it to"),
        ("prices = [1]\nwindow = 30", "products.a.window", '"30m"'),
        ('prices = [1]\n[defaults]\nwindow = "0s"', "defaults.window", "cannot be zero"),
        ('prices = [1]\npolicy = "atuo"', "products.a.policy", "Did you mean 'auto'"),
        ("prices = [1]\noptions = { speed = 1 }", "products.a.policy", "speed"),
        ("prices = [1\nwindow", "not valid TOML", "line 3"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(load, body, key, fix):
    with pytest.raises(InputError) as caught:
        load(f"[products.a]\n{body}")
    assert f"shop.toml: {key}" in str(caught.value)
    assert fix in str(caught.value)
