"""Metrics, rules and dashboards, against a real Prometheus."""

import asyncio
import json
import math
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from pricer.catalog import parse_catalog
from pricer.engine.products import Products
from pricer.engine.snapshot import Snapshot
from pricer.engine.state import Arm, ProductState
from pricer.monitoring import metric_list
from pricer.monitoring.endpoints import render
from pricer.monitoring.metrics import Metrics
from pricer.monitoring.scoreboard import MOST_NAMED_PRICES
from scripts import programs
from scripts.dashboards import FOLDER, MONEY, dashboards
from scripts.monitoring import DEPLOY, Prometheus
from scripts.programs import ROOT
from scripts.workers import Worker
from tests.live import eventually, need, samples

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
    for rule in group["rules"]
]
BOARDS = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
PANELS = [panel for board in BOARDS.values() for panel in board["panels"]]
CHOSEN = {
    "job": "pricer",
    "namespace": "",  # what Grafana gives a variable with no values, as under Compose
    "currency": "USD",
    "product": "palm",
    "__rate_interval": "20s",
    "__range": "30m",
}


def promtool(*arguments, **options):
    need(binary := programs.promtool(), "promtool on PATH")
    done = subprocess.run([binary, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def filled_in(query, **chosen):
    return re.sub(r"\$(\w+)", lambda found: (CHOSEN | chosen)[found[1]], query)


def scraped(target, partitions, scale=1):
    """One worker's series, for promtool. Each grows by `scale` a minute."""
    known = {"product": "palm", "currency": "USD", "price": "39"}
    found = [("process_resident_memory_bytes", {})]
    for metric in metric_list.ALL:
        labels = {name: known.get(name, "any") for name in metric.labels}
        if metric.kind == "histogram":
            found += [(f"{metric.name}_bucket", {"le": le}) for le in (str(scale), "+Inf")]
        elif "partition" in labels:
            found += [(metric.name, labels | {"partition": each}) for each in partitions]
        else:
            found.append((metric.name, labels))
    return [rising(name, labels | target, scale) for name, labels in found]


def rising(name, labels, scale):
    pairs = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"{name}{{{pairs}}}", "values": f"0+{scale}x5"}


def test_promtool_passes_the_configuration_and_makes_each_alert_fire():
    cases = Path(__file__).with_name("rules_test.yml")
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", cases)
    runbook = (ROOT / "docs/runbook.md").read_text()
    for alert in filter(None, (rule.get("alert") for rule in RULES)):
        assert f"alertname: {alert}" in cases.read_text()
        assert f"## {alert}\n" in runbook


def test_the_docs_list_exactly_the_metrics():
    rows = re.findall(
        r"^\| `(pricer_\w+)` \| (\w+) \| (.*?) \| (.*) \|$",
        (ROOT / "docs/metrics.md").read_text(),
        re.M,
    )
    assert rows == [(m.name, m.kind, ", ".join(m.labels), m.help) for m in metric_list.ALL]


def test_the_dashboards_are_current_and_fit_grafanas_models():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == dashboards()
    register_default_plugins()
    for board in BOARDS.values():
        # The models are generated from Grafana's schema, and drop any field that it lacks.
        assert json.loads(JSONEncoder().encode(Dashboard.from_json(board))) == board
        for panel in board["panels"]:
            assert panel["title"]
            assert panel["description"]
            assert panel["fieldConfig"]["defaults"]["unit"]


def test_a_price_axis_has_its_own_unit():
    """Grafana gives the panel's unit to every field, and the x axis is one."""
    panels = [panel for panel in PANELS if panel.get("options", {}).get("xField") == "price"]
    assert panels
    for panel in panels:
        assert {"id": "unit", "value": MONEY} in [
            setting
            for override in panel["fieldConfig"]["overrides"]
            if override["matcher"] == {"id": "byName", "options": "price"}
            for setting in override["properties"]
        ]


def test_no_panel_is_moved_by_a_handover_or_by_others_in_its_job(tmp_path):
    """Each query must answer for a crowded job as it does for a job with one calm deployment."""
    calm, crowded = {"job": "calm"}, {"job": "crowded", "namespace": "shop"}
    inputs = [
        *scraped(calm | {"instance": "a"}, "0"),
        *scraped(calm | {"instance": "b"}, "1"),
        *scraped(crowded | {"instance": "a", "node": "x", "pod_template_hash": "1"}, "01"),
        *scraped(crowded | {"instance": "b", "node": "y", "pod_template_hash": "2"}, "1"),
        *scraped(crowded | {"instance": "c", "namespace": "trial"}, "012", scale=7),
        rising("process_resident_memory_bytes", crowded | {"instance": "no-worker"}, 1),
    ]
    checks = []
    for query in (target["expr"] for panel in PANELS for target in panel["targets"]):
        right, found = (filled_in(query, __rate_interval="4m", **job) for job in (calm, crowded))
        differences = f"({found}) != ({right}) or (({found}) unless ({right}))"
        checks += [
            {"expr": expr, "eval_time": "5m", "exp_samples": []}
            for expr in (differences, f"absent({found})")
        ]
    cases = {
        "rule_files": [str(DEPLOY / "prometheus/rules.yml")],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
    }
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(cases))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_every_query_has_data_and_revenue_survives_a_rebalance_and_a_restart(live):
    live.set_defaults(window="2s")
    more = '= 149\nholdout = 0.3\ncategory = "phones"'
    live.catalog.write_text(live.catalog.read_text().replace("= 149", more))
    first, second = live.worker(), live.enter_context(Worker(live.catalog, live.variables))
    prometheus = live.enter_context(Prometheus([first.port, second.port], interval="1s"))
    earned = filled_in(BOARDS["revenue"]["panels"][0]["targets"][0]["expr"])

    def values(query):
        found = prometheus.api("query", query=query)["result"]
        return [value for each in found if not math.isnan(value := float(each["value"][1]))]

    def total(field):
        return sum(product[field] for product in live.status()["products"])

    def now():
        return float(prometheus.api("query", query="time()")["result"][0])

    def next_second():
        whole = math.ceil(now())
        eventually(lambda: now() > whole)
        return whole

    def recorded(condition):
        """Waits until the query has an answer, and then until the rules have run on that state."""
        eventually(lambda: values(condition))
        seen = now()
        eventually(lambda: values(f"min(timestamp(product:pricer_revenue:max)) > {seen}"))

    shop = live.spawn(*"traffic --rate 150 --delay 0.2 --silent 0.3 --json".split())
    queries = [target["expr"] for panel in PANELS for target in panel["targets"]]
    queries += [rule["record"] for rule in RULES if "record" in rule]
    for query in map(filled_in, queries):
        eventually(lambda query=query: values(query))
    for variable in (v for board in BOARDS.values() for v in board["templating"]["list"][1:]):
        series, label = re.fullmatch(
            r"label_values\((.*), (\w+)\)", filled_in(variable["query"])
        ).groups()
        offered = prometheus.api(f"label/{label}/values", **{"match[]": series})
        assert CHOSEN[label] in (offered or [""])
    # A healthy system makes an alert's query empty, so check each series that it reads.
    for rule in (rule for rule in RULES if "alert" in rule):
        for name in re.findall(r"[\w:]*pricer_[\w:]+", rule["expr"]):
            eventually(lambda name=name: values(name))
        eventually(lambda rule=rule: values(rule["expr"]) == [])

    recorded("count(pricer_owned_partitions == 2) == 2")
    began = next_second()
    second.terminate()
    recorded("pricer_owned_partitions == 4")
    recorded(f"{earned} > {values(earned)[0]}")
    shop.terminate()
    eventually(lambda: shop.poll() is not None)
    sold = sum(tally["revenue"] for tally in json.load(shop.stdout)["products"])
    eventually(lambda: total("total_revenue") == pytest.approx(sold, abs=0.005))
    eventually(lambda: total("pending_offers") == 0)
    revenue = pytest.approx(total("revenue"), abs=0.005)
    eventually(lambda: values(earned) == [revenue])
    first.kill()
    recorded("absent(pricer_revenue)")
    second.start()
    first.start()
    recorded("count(pricer_owned_partitions == 2) == 2")

    ended = next_second()
    [series] = prometheus.api("query_range", query=earned, start=began, end=ended, step=0.5)[
        "result"
    ]
    assert [at for at, _ in series["values"]] == [n / 2 for n in range(2 * began, 2 * ended + 1)]
    history = [float(value) for _, value in series["values"]]
    assert all(before <= after + 0.005 for before, after in pairwise(history))
    assert history[-1] == revenue


def test_a_hundred_thousand_products_keep_under_the_cap_with_the_right_totals():
    names = [f"p{number}" for number in range(100_000)]
    prices = {"min": 1, "max": 10, "step": 1}
    catalog = parse_catalog(
        {"defaults": {"prices": prices}, "products": {name: {} for name in names}}
    )
    metrics = Metrics(catalog, partitions=12)
    for partition in range(12):
        states = {name: ProductState({100: Arm(3, 2, 199, 2)}) for name in names[partition::12]}
        books = Products(Snapshot(states=states), catalog.currency).joins
        metrics.scoreboard.open(partition, books)
    books[names[-5]].state.arms[100] = Arm(4, 3, 299, 3)
    metrics.scoreboard.changed(11, [names[-5]])
    asyncio.run(metrics.scoreboard.count_all())

    def estimated():
        asyncio.run(metrics.scoreboard.refresh(0.3))
        return sum(len(sheet.named) for sheet in metrics.scoreboard.sheets.values())

    eventually(lambda: estimated() == MOST_NAMED_PRICES // 10)
    page = asyncio.run(render(metrics)).decode()
    assert 5000 < len(re.findall(r"^\w", page, re.M)) < 10_000
    assert sum(samples(page, "pricer_offers")) == 300_001
    assert sum(samples(page, "pricer_revenue")) == pytest.approx(199_001, abs=0.005)


def test_the_demo_can_keep_serving_metrics(live):
    demo = Worker(None, {})
    demo._command = [*demo._command[:3], "demo", "--buyers", 300, "--serve", "--port", demo.port]
    live.enter_context(demo)
    eventually(lambda: sum(samples(demo.get("/metrics"), "pricer_offers")) > 400)
    assert len(samples(demo.get("/metrics"), "pricer_best_fixed_revenue")) == 4
    assert demo.terminate() == 0


def test_promtool_passes_the_metrics(live):
    worker = live.worker()
    live.json(*"traffic --buyers 100 --rate 1000".split())
    promtool("check", "metrics", input=worker.get("/metrics"))
