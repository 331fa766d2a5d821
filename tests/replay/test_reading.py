"""A file as people save it gives the clean file's result, or a message that names the cause."""

import gzip
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pricer import InputError
from pricer.catalog.file import load_catalog
from pricer.logs.table import Dialect, Table

ROLES = "product", "price", "bought", "time"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, name="log.csv", **dialect):
        path = tmp_path_factory.mktemp("log") / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        frame = Table(path, Dialect(**dialect)).read(*ROLES)
        return frame.select(role for role in ROLES if role in frame.columns).rows()

    return read


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["tea", "007", "a, b; c", "чай"]),
        st.integers(1, 500_000).map(lambda cents: cents / 100),
        st.booleans(),
        st.integers(0, 10**6).map(lambda minutes: 1_700_000_040_000 + 60_000 * minutes),
    ),
    min_size=1,
    max_size=6,
)


@settings(max_examples=80)
@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t|"),
    money=st.sampled_from(["{:.2f}", "${:,.2f}", "{:.2f} €", "EUR {:,.2f}"]),
    comma=st.booleans(),
    words=st.sampled_from([("0", "1"), ("no", "Yes"), ("FALSE", "TRUE")]),
    spelling=st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M UTC",
            "%d.%m.%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%b %d, %Y %H:%M",
        ]
    ),
    above=st.sampled_from(["", "\ufeff", "Price test, Q3\n\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    pad=st.sampled_from(["", "  "]),
)
def test_any_way_of_saving_reads_the_same(
    read, rows, separator, money, comma, words, spelling, above, end, pad
):
    rows = sorted([*rows, ("tea", 1.5, True, 1_700_000_040_000)], key=lambda row: row[3])
    lines = [["SKU", "Unit Price (net)", "Purchased", "eventTime"]]
    for product, price, bought, ts in rows:
        amount = money.format(price).translate(str.maketrans(".,", ",.") if comma else {})
        moment = datetime.fromtimestamp(ts / 1000, UTC).strftime(spelling)
        lines.append([product, amount, words[bought], moment])
    cells = [
        [f'"{pad}{c}"' if separator in c else f"{pad}{c}{pad}" for c in line] for line in lines
    ]
    assert read(above + "".join(separator.join(line) + end for line in cells)) == rows


def test_every_format_reads_the_same(read, tmp_path):
    frame = pl.DataFrame(
        {
            "Product": [7, 8],
            "price": [1.234, 20.0],
            "bought": [True, False],
            "ts": [datetime(2026, 1, 2, tzinfo=UTC)] * 2,
        }
    )
    ts = 1_767_312_000_000
    for name, write in {
        "a.csv": frame.write_csv,
        "a.jsonl": frame.write_ndjson,
        "a.parquet": frame.write_parquet,
    }.items():
        write(tmp_path / name)
        saved = (tmp_path / name).read_bytes()
        assert read(saved, name) == [("7", 1.234, True, ts), ("8", 20, False, ts)]
        assert read(gzip.compress(saved), f"{name}.gz") == read(saved, name)


@pytest.mark.parametrize(
    "ts",
    [
        "1767312000",
        "1767312000000",
        "20260102",
        "46024",
        "2026-01-02T01:00:00+01:00",
        "2 January 2026",
    ],
)
def test_other_times(read, ts):
    assert read(f"price,time\n1,{ts}") == [(1, 1_767_312_000_000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Title\n\nprice,bought\n1,yes\n\nabc,no",
            "line 6, column 'price': 'abc' is not an amount",
        ),
        (
            'sku,price,bought\n"a\nb",1,yes\nc,2,maybe',
            "line 4, column 'bought': 'maybe' is not yes",
        ),
        ("price,bought\n1,yes\n2,", "line 3, column 'bought': an empty cell"),
        ("price,bought\n-1,yes", "'-1' is not an amount"),
        ("price,bought\nNaN,yes", "'NaN' is not an amount"),
        ("price,bought\n1,1\n9,99,1", "line 3 has 3 cells under 2 headings"),
        ("price;bought\n1.234;1", "line 2, column 'price': '1.234' can be read two ways"),
        ("price;bought\n1,5;1\n2.5;0", "line 3, column 'price': '2.5' has another decimal mark"),
        ("price,bought\n$1,1\n€2,0", "'€2' is not in $"),
        ("price,time\n1,01/02/2026", "line 2, column 'time': '01/02/2026' can be read two ways"),
        ("price,time\n1,2026-01-02\n2,soon", "line 3, column 'time': 'soon' is not a time"),
        ("price,Price\n1,2", "both name the price"),
        ('{"price": 1, "bought": true}\n{"price": 2, "bou', "line 2"),
        (
            '{"price": 1, "bought": true}\n\n{"price": "x", "bought": true}',
            "line 3, column 'price'",
        ),
        ("price,bought\n", "no rows"),
        ("", "empty"),
        ("price,bought\n1,oui é".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_error_names_the_place_and_the_value(read, text, message):
    with pytest.raises(InputError, match=r"log\.csv") as caught:
        read(text)
    assert message in str(caught.value)


def test_flags_settle_what_the_file_leaves_open(read):
    text = "bid;day\n1.234;01/02/2026"
    names = {"price": "BID", "time": "day"}
    assert read(text, columns=names, decimal=",", dates="day-first") == [(1234, 1_769_904_000_000)]
    assert read(text, columns=names, decimal=".", dates="month-first") == [
        (1.234, 1_767_312_000_000)
    ]


def test_a_catalog_saved_on_windows_or_typed_with_decimal_commas(tmp_path):
    path = tmp_path / "shop.toml"
    path.write_bytes("\ufeff[products.a]\r\n\r\n  prices = [10,20,30]  \r\n".encode())
    assert load_catalog(path).products["a"].prices == (1000, 2000, 3000)
    path.write_text("[products.a]\nprices = [49,90, 59,95]")
    with pytest.raises(InputError, match="line 2: prices: a comma may be inside a number"):
        load_catalog(path)
