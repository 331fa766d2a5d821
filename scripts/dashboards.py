"""Writes the Grafana dashboards: python -m scripts.dashboards"""

import json

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries, trend
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from scripts.programs import ROOT

FOLDER = ROOT / "deploy/grafana/dashboards"
SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
# Where targets have no namespace the variable is empty, and that matches a missing label.
DEPLOYMENT = 'job="$job", namespace="$namespace"'
SHOP = f'{DEPLOYMENT}, currency="$currency"'
PRODUCT = f'{SHOP}, product=~"$product"'  # a multi-value variable, so that Grafana escapes it
MONEY = "locale"


def total(name, scope=SHOP):
    return f"sum(product:pricer_{name}:max{{{scope}}})"


def by_price(name):
    return f"max by (price) (pricer_price_{name}{{{PRODUCT}}})"


def per_second(name, by):
    return f"sum by ({by}) (rate(pricer_{name}_total{{{DEPLOYMENT}}}[$__rate_interval]))"


def percentiles(name):
    buckets = f"sum by (le) (rate(pricer_{name}_seconds_bucket{{{DEPLOYMENT}}}[$__rate_interval]))"
    return {f"p{rank}": f"histogram_quantile({rank / 100}, {buckets})" for rank in (50, 99)}


def panel(builder, title, description, unit, queries, span, height=8, adapt=lambda query: query):
    builder.title(title).description(description).unit(unit).datasource(SOURCE)
    for ref, (legend, expression) in zip("ABCDE", queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(ref).expr(expression).legend_format(legend)
        builder.with_target(adapt(query.datasource(SOURCE)))
    return builder.span(span).height(height)


def number(title, description, unit, expression, span=4, steps=((None, "text"),)):
    levels = [model.Threshold(value, colour) for value, colour in steps]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)
    builder = stat.Panel().thresholds(thresholds).graph_mode(kinds.BigValueGraphMode.NONE)
    builder.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel(
        builder, title, description, unit, {title: expression}, span, 4, lambda q: q.instant()
    )


def with_legend(builder):
    legend = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    builder.tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    return builder.legend(legend.placement(kinds.LegendPlacement.BOTTOM))


def over_time(title, description, unit, queries, span=12, height=8, stacked=False):
    builder = with_legend(timeseries.Panel()).show_points(kinds.VisibilityMode.NEVER).line_width(2)
    if stacked:
        builder.stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL)).fill_opacity(60)
    return panel(builder, title, description, unit, queries, span, height)


def over_price(title, description, unit, queries, span=12):
    """The latest values, with the `price` label as a numeric x axis."""
    names = {f"Value #{ref}": legend for ref, legend in zip("ABCDE", queries, strict=False)}
    steps = {
        "merge": {},
        "convertFieldType": {
            "conversions": [{"targetField": "price", "destinationType": "number"}]
        },
        "sortBy": {"sort": [{"field": "price"}]},
        "organize": {"excludeByName": {"Time": True}, "renameByName": names},
    }
    builder = with_legend(trend.Panel()).x_field("price").line_width(2)
    # The panel's unit would otherwise format the x axis too.
    builder.override_by_name("price", [model.DynamicConfigValue("unit", MONEY)])
    builder.transformations([model.DataTransformerConfig(id, options=o) for id, o in steps.items()])
    as_table = PromQueryFormat.TABLE
    return panel(
        builder, title, description, unit, queries, span, 9, lambda q: q.instant().format(as_table)
    )


def with_band(builder):
    """Shades between the series named "95% high" and "95% low"."""
    edge = {"custom.lineWidth": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}
    fill = {"custom.fillBelowTo": "95% low", "custom.fillOpacity": 15}
    for name, style in {"95% low": edge, "95% high": edge | fill}.items():
        builder.override_by_name(name, [model.DynamicConfigValue(*item) for item in style.items()])
    return builder


def against_best(scope, height):
    queries = {
        "Earned": total("revenue", scope),
        "Best fixed price": total("best_fixed_revenue", scope),
        "95% low": total("best_fixed_revenue_low", scope),
        "95% high": total("best_fixed_revenue_high", scope),
    }
    about = (
        "Both cover the same buyers. The band adds up each product's 95% interval, "
        "so over several products it errs on the wide side."
    )
    title = "Cumulative revenue against the best fixed price"
    return with_band(over_time(title, about, MONEY, queries, 24, height))


def shop_gain(name):
    ends = {"{{basis}}": "", "{{basis}}, 95% low": "_low", "{{basis}}, 95% high": "_high"}
    return {key: f"max by (basis) (pricer_shop_{name}{end}{{{SHOP}}})" for key, end in ends.items()}


def by_category(name):
    query = f"max by (category, basis) (pricer_category_{name}{{{SHOP}}})"
    return {"{{category}}, {{basis}}": query}


def revenue():
    share = f"{total('margin')} / {total('best_fixed_margin')}"
    regret = f"{total('best_fixed_margin')} - {total('margin')}"
    each = f"max by (product) (pricer_%s{{{SHOP}}})"
    everything = " + ".join(map(total, ("revenue", "pending_revenue", "excluded_revenue")))
    named = f'max by (product) (pricer_%s{{{SHOP}, product!="(others)"}})'
    steps = (None, "red"), (0.85, "orange"), (0.95, "green")
    return [
        against_best(SHOP, 11),
        number("Revenue", "From the offers in the evidence.", MONEY, total("revenue"), 5),
        number(
            "Of the best fixed price",
            "By margin, where there is a cost.",
            "percentunit",
            share,
            5,
            steps,
        ),
        number("Estimated regret", "What learning has cost so far.", MONEY, regret, 5),
        number("Margin", "Revenue less cost.", MONEY, total("margin")),
        number("Total revenue", "With pending and excluded revenue.", MONEY, everything, 5),
        over_time(
            "Extra margin over the list prices",
            "For the whole shop: estimated by the model, and measured where there is a holdout.",
            MONEY,
            shop_gain("extra_margin"),
        ),
        over_time("The shop's lift", "The same, as a share.", "percentunit", shop_gain("lift")),
        over_time(
            "Extra margin by category",
            "For the fifty categories with most products.",
            MONEY,
            by_category("extra_margin"),
        ),
        over_time("Lift by category", "The same, as a share.", "percentunit", by_category("lift")),
        over_time(
            "Products that earn most",
            "The ten with the largest margin. The Product dashboard has the first hundred.",
            MONEY,
            {"{{product}}": f"topk(10, {named % 'margin'})"},
            span=24,
        ),
        over_time(
            "Lift by product",
            "Against each product's held-out buyers. It is proven once the low end is above zero.",
            "percentunit",
            {
                "{{product}}": each % "lift",
                "{{product}} low": each % "lift_low",
                "{{product}} high": each % "lift_high",
            },
            span=24,
        ),
        over_time(
            "Largest regrets",
            "Of the products that earn most, the ten that have given up most.",
            MONEY,
            {"{{product}}": f"topk(10, {named % 'estimated_regret'})"},
        ),
        over_time(
            "Best prices", "As the evidence stood.", MONEY, {"{{product}}": each % "best_price"}
        ),
    ]


def product():
    now = f"max(pricer_%s{{{PRODUCT}}})"
    demand = {"Would buy": "demand", "95% low": "demand_low", "95% high": "demand_high"}
    traffic = (
        f"clamp_min(max by (price) (deriv(pricer_price_offers{{{PRODUCT}}}[$__rate_interval])), 0)"
    )
    sure = f"max(pricer_price_chance_best{{{PRODUCT}}})"
    return [
        number("Best price", "The price that the evidence favours.", MONEY, now % "best_price", 5),
        number(
            "Price on offer", "The likeliest price in the plan.", MONEY, now % "offered_price", 5
        ),
        number("Confidence", "The leading price's chance of being best.", "percentunit", sure, 5),
        number("Offers", "In the evidence.", "locale", total("offers", PRODUCT)),
        number("Revenue", "From those offers.", MONEY, total("revenue", PRODUCT), 5),
        with_band(
            over_price(
                "Demand curve",
                "The estimated share of buyers who would pay each price.",
                "percentunit",
                {legend: by_price(name) for legend, name in demand.items()},
            )
        ),
        over_price(
            "Evidence by price",
            "Offers and sales so far.",
            "locale",
            {"Offers": by_price("offers"), "Sales": by_price("sales")},
        ),
        over_time(
            "Traffic by price",
            "Offers entering the evidence.",
            "ops",
            {"{{price}}": traffic},
            stacked=True,
        ),
        over_time(
            "Chance of being best",
            "One colour takes over as the pricer grows sure.",
            "percentunit",
            {"{{price}}": by_price("chance_best")},
            stacked=True,
        ),
        against_best(PRODUCT, 8),
    ]


def operations():
    # Two workers can report one partition, so each of these takes a partition once.
    watermarks = f"max by (partition) (pricer_watermark_timestamp_seconds{{{DEPLOYMENT}}})"
    lags = f"max by (partition, topic) (pricer_lag_records{{{DEPLOYMENT}}})"
    partitions = f"pricer_partitions{{{DEPLOYMENT}}}"
    unowned = f"max({partitions}) - (count({watermarks}) or vector(0))"
    behind = f"time() - min({watermarks})"
    refused = f"sum(increase(pricer_dead_letters_total{{{DEPLOYMENT}}}[$__range]))"

    def red_from(limit):
        return (None, "green"), (limit, "red")

    def by_worker(name):
        """The job may scrape other programs too."""
        query = f"max by (instance) ({name}{{{DEPLOYMENT}}}) and on (instance) {partitions}"
        return {"{{instance}}": query}

    return [
        number(
            "Partitions with no owner",
            "Their buyers get no quotes.",
            "none",
            unowned,
            6,
            red_from(1),
        ),
        number("Behind by", "The slowest partition's watermark.", "s", behind, 6, red_from(30)),
        number("Dead letters", "In this time range.", "short", refused, 6, red_from(1)),
        number(
            "Open offers",
            "Not yet in the evidence.",
            "short",
            total("open_offers", DEPLOYMENT),
            6,
        ),
        over_time(
            "Events",
            "By what became of them.",
            "ops",
            {"{{result}}": per_second("events", "result")},
        ),
        over_time(
            "Quotes",
            "Stale ones came too late to count.",
            "ops",
            {"{{reason}}": per_second("quotes", "reason")},
        ),
        over_time(
            "Quote latency", "For each batch's oldest arrival.", "s", percentiles("quote_latency")
        ),
        over_time("Commit time", "One batch to Redis.", "s", percentiles("commit")),
        over_time(
            "Consumer lag",
            "Records not yet read.",
            "short",
            {"{{topic}}": f"sum by (topic) ({lags})"},
        ),
        over_time(
            "Dead letters by reason",
            "`pricer dead-letters` shows them.",
            "ops",
            {"{{reason}}": per_second("dead_letters", "reason")},
        ),
        over_time(
            "Owned partitions",
            "By worker.",
            "none",
            by_worker("pricer_owned_partitions"),
            stacked=True,
        ),
        over_time(
            "Memory",
            "Resident, by worker.",
            "bytes",
            by_worker("process_resident_memory_bytes"),
        ),
    ]


VARIABLES = {
    "job": "label_values(pricer_owned_partitions, job)",
    "namespace": 'label_values(pricer_owned_partitions{job="$job"}, namespace)',
    "currency": f"label_values(pricer_revenue{{{DEPLOYMENT}}}, currency)",
    "product": f"label_values(pricer_offered_price{{{SHOP}}}, product)",
}


def board(title, panels, *variables):
    builder = (
        dashboard.Dashboard(f"Pricer: {title}").uid(f"pricer-{title.lower()}").tags(["pricer"])
    )
    builder.refresh("5s").time("now-30m", "now").readonly()
    builder.link(
        dashboard.DashboardLink("Pricer").type(model.DashboardLinkType.DASHBOARDS).tags(["pricer"])
    )
    builder.with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    for name in ("job", "namespace", *variables):
        variable = dashboard.QueryVariable(name).datasource(SOURCE).query(VARIABLES[name])
        variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).multi(name == "product")
        builder.with_variable(variable)
    for id, each in enumerate(panels, 1):
        builder.with_panel(each.id(id))
    return json.dumps(json.loads(JSONEncoder().encode(builder.build())), indent=1) + "\n"


def dashboards():
    return {
        "revenue.json": board("Revenue", revenue(), "currency"),
        "product.json": board("Product", product(), "currency", "product"),
        "operations.json": board("Operations", operations()),
    }


if __name__ == "__main__":
    for name, text in dashboards().items():
        (FOLDER / name).write_text(text)
