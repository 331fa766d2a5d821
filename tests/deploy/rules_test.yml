# For `promtool test rules`: each alert is quiet at first, and then fires. Then come handovers,
# and deployments that share a job.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m
tests:
- name: PricerLagging
  interval: 1m
  input_series:
  - {series: 'pricer_lag_records{job="pricer"}', values: 5x5 20000x10}
  alert_rule_test:
  - eval_time: 5m
    alertname: PricerLagging
    exp_alerts: []
  - eval_time: 10m
    alertname: PricerLagging
    exp_alerts:
    - exp_labels: {job: pricer, severity: warning}
      exp_annotations: {summary: 'The workers are more than 10,000 records behind.', runbook: docs/runbook.md#pricerlagging}
- name: PricerNoProgress
  interval: 1m
  input_series:
  - {series: 'pricer_watermark_timestamp_seconds{job="pricer"}', values: 0+60x5 300x10}
  - {series: 'pricer_partitions{job="pricer"}', values: 1x15}
  alert_rule_test:
  - eval_time: 6m
    alertname: PricerNoProgress
    exp_alerts: []
  - eval_time: 11m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {job: pricer, severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
- name: PricerNoProgress
  interval: 1m
  input_series:
  - {series: 'pricer_watermark_timestamp_seconds{job="pricer",partition="0"}', values: 0+60x15}
  - {series: 'pricer_watermark_timestamp_seconds{job="pricer",partition="1"}', values: 0+60x5 stale}
  - {series: 'pricer_partitions{job="pricer"}', values: 2x15}
  alert_rule_test:
  - eval_time: 5m
    alertname: PricerNoProgress
    exp_alerts: []
  - eval_time: 10m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {job: pricer, severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
- name: PricerNoProgress
  interval: 1m
  input_series:
  - {series: 'pricer_watermark_timestamp_seconds{job="pricer",partition="0"}', values: 0+60x5 stale}
  - {series: 'pricer_partitions{job="pricer"}', values: 1x5 stale}
  alert_rule_test:
  - eval_time: 5m
    alertname: PricerNoProgress
    exp_alerts: []
  - eval_time: 10m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {job: pricer, severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
  - eval_time: 90m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
- name: PricerDeadLetters
  interval: 1m
  input_series:
  - {series: 'pricer_dead_letters_total{job="pricer",reason="invalid"}', values: 0x5 3x5}
  alert_rule_test:
  - eval_time: 5m
    alertname: PricerDeadLetters
    exp_alerts: []
  - eval_time: 8m
    alertname: PricerDeadLetters
    exp_alerts:
    - exp_labels: {job: pricer, reason: invalid, severity: warning}
      exp_annotations: {summary: Events are being refused as invalid., runbook: docs/runbook.md#pricerdeadletters}
- name: PricerPurchasesStopped
  interval: 1m
  input_series:
  - {series: 'pricer_purchases_total{job="pricer"}', values: 0+10x60 600x60}
  - {series: 'pricer_quotes_total{job="pricer",reason="policy"}', values: 0+100x120}
  alert_rule_test:
  - eval_time: 80m
    alertname: PricerPurchasesStopped
    exp_alerts: []
  - eval_time: 100m
    alertname: PricerPurchasesStopped
    exp_alerts:
    - exp_labels: {job: pricer, severity: critical}
      exp_annotations: {summary: 'Quotes go out, but no purchase has come back for 30 minutes.', runbook: docs/runbook.md#pricerpurchasesstopped}
- name: PricerStaleArrivals
  interval: 1m
  input_series:
  - {series: 'pricer_quotes_total{job="pricer",reason="policy"}', values: 0+100x20}
  - {series: 'pricer_quotes_total{job="pricer",reason="stale"}', values: 0x10 10+10x9}
  alert_rule_test:
  - eval_time: 10m
    alertname: PricerStaleArrivals
    exp_alerts: []
  - eval_time: 16m
    alertname: PricerStaleArrivals
    exp_alerts:
    - exp_labels: {job: pricer, severity: warning}
      exp_annotations: {summary: Over 1% of arrivals waited too long to be priced., runbook: docs/runbook.md#pricerstalearrivals}
- name: PricerRevenueBelowEstimate
  interval: 1m
  input_series:
  - {series: 'pricer_margin{job="pricer",partition="0",product="tea",currency="USD"}', values: 800x90}
  - {series: 'pricer_best_fixed_margin{job="pricer",partition="0",product="tea",currency="USD"}', values: 1000x90}
  - {series: 'pricer_offers{job="pricer",partition="0",product="tea",currency="USD"}', values: 0+500x90}
  alert_rule_test:
  - eval_time: 60m
    alertname: PricerRevenueBelowEstimate
    exp_alerts: []
  - eval_time: 80m
    alertname: PricerRevenueBelowEstimate
    exp_alerts:
    - exp_labels: {job: pricer, partition: '0', product: tea, currency: USD, severity: warning}
      exp_annotations: {summary: tea has earned over 15% less than its best fixed price., runbook: docs/runbook.md#pricerrevenuebelowestimate}
- name: A handover neither doubles revenue nor resets it
  interval: 1m
  input_series:
  - {series: 'pricer_revenue{job="pricer",partition="0",product="tea",currency="USD",instance="old"}',
    values: 10 20 20 stale}
  - {series: 'pricer_revenue{job="pricer",partition="0",product="tea",currency="USD",instance="new"}',
    values: _ _ 25 stale _ _ 22}
  promql_expr_test:
  - expr: sum(product:pricer_revenue:max)
    eval_time: 2m
    exp_samples:
    - {labels: '{}', value: 25}
  - expr: sum(product:pricer_revenue:max)
    eval_time: 5m
    exp_samples:
    - {labels: '{}', value: 25}
  - expr: sum(product:pricer_revenue:max)
    eval_time: 6m
    exp_samples:
    - {labels: '{}', value: 22}
- name: Whatever labels the two owners have, a partition counts once
  interval: 1m
  input_series:
  - {series: 'pricer_revenue{job="pods",namespace="shop",partition="0",product="tea",instance="a",pod="a",node="x",pod_template_hash="1"}',
    values: 10 20 20 stale}
  - {series: 'pricer_revenue{job="pods",namespace="shop",partition="0",product="tea",instance="b",pod="b",node="y",pod_template_hash="2",any="z"}',
    values: _ _ 25 stale _ _ 26}
  promql_expr_test:
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 1m, exp_samples: [{value: 20}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 2m, exp_samples: [{value: 25}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 3m, exp_samples: [{value: 25}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 5m, exp_samples: [{value: 25}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 6m, exp_samples: [{value: 26}]}
- name: With no owner the latest value stands in, not the largest, and only for 15 minutes
  interval: 1m
  input_series:
  - {series: 'pricer_pending_revenue{job="pods",partition="0",product="tea",instance="a"}',
    values: 90 stale}
  - {series: 'pricer_pending_revenue{job="pods",partition="0",product="tea",instance="b"}',
    values: _ 40 30 stale}
  promql_expr_test:
  - {expr: 'sum(product:pricer_pending_revenue:max)', eval_time: 3m, exp_samples: [{value: 30}]}
  - {expr: 'sum(product:pricer_pending_revenue:max)', eval_time: 16m, exp_samples: [{value: 30}]}
  - {expr: 'sum(product:pricer_pending_revenue:max)', eval_time: 18m, exp_samples: []}
- name: A product that joined the others does not come back in a handover
  interval: 1m
  input_series:
  - {series: 'pricer_revenue{job="pods",partition="0",product="tea"}',
    values: 10 stale}
  - {series: 'pricer_revenue{job="pods",partition="0",product="(others)"}',
    values: 5 15 15 stale}
  promql_expr_test:
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 0m, exp_samples: [{value: 15}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 1m, exp_samples: [{value: 15}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 4m, exp_samples: [{value: 15}]}
- name: Deployments are kept apart, and one's owner does not end the other's hold
  interval: 1m
  input_series:
  - {series: 'pricer_revenue{job="pods",namespace="shop",partition="0",product="tea"}',
    values: 10 10 stale}
  - {series: 'pricer_revenue{job="pods",namespace="trial",partition="0",product="tea"}',
    values: 700x5}
  promql_expr_test:
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 1m, exp_samples: [{value: 710}]}
  - {expr: 'sum(product:pricer_revenue:max)', eval_time: 4m, exp_samples: [{value: 710}]}
  - {expr: 'sum(product:pricer_revenue:max{namespace="shop"})', eval_time: 4m, exp_samples: [{value: 10}]}
- name: A former owner adds no lag, and its old watermark does not count
  interval: 1m
  input_series:
  - {series: 'pricer_lag_records{job="pods",namespace="shop",partition="0",topic="t",pod="a"}',
    values: 6000x10}
  - {series: 'pricer_lag_records{job="pods",namespace="shop",partition="0",topic="t",pod="b"}',
    values: 6000x10}
  - {series: 'pricer_lag_records{job="pods",namespace="trial",partition="0",topic="t",pod="c"}',
    values: 6000x10}
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="shop",partition="0",pod="a"}',
    values: 0x10}
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="shop",partition="0",pod="b"}',
    values: 0+60x10}
  - {series: 'pricer_partitions{job="pods",namespace="shop",pod="b"}',
    values: 1x10}
  - {series: 'pricer_owned_partitions{job="pods",namespace="shop",pod="b"}',
    values: 1x10}
  alert_rule_test:
  - {eval_time: 10m, alertname: PricerLagging, exp_alerts: []}
  - {eval_time: 10m, alertname: PricerNoProgress, exp_alerts: []}
- name: A partition with two owners does not hide one with none
  interval: 1m
  input_series:
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="shop",partition="0",pod="a"}',
    values: 0+60x10}
  - {series: 'pricer_owned_partitions{job="pods",namespace="shop",pod="a"}',
    values: 1x10}
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="shop",partition="0",pod="b"}',
    values: 0+60x10}
  - {series: 'pricer_owned_partitions{job="pods",namespace="shop",pod="b"}',
    values: 1x10}
  - {series: 'pricer_partitions{job="pods",namespace="shop",pod="a"}',
    values: 2x10}
  alert_rule_test:
  - eval_time: 10m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {job: pods, namespace: shop, severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
- name: A healthy deployment does not hide one that has vanished
  interval: 1m
  input_series:
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="shop",partition="0"}',
    values: 0+60x5 stale}
  - {series: 'pricer_partitions{job="pods",namespace="shop"}',
    values: 1x5 stale}
  - {series: 'pricer_watermark_timestamp_seconds{job="pods",namespace="trial",partition="0"}',
    values: 0+60x10}
  - {series: 'pricer_partitions{job="pods",namespace="trial"}',
    values: 1x10}
  - {series: 'pricer_owned_partitions{job="pods",namespace="trial"}',
    values: 1x10}
  alert_rule_test:
  - eval_time: 10m
    alertname: PricerNoProgress
    exp_alerts:
    - exp_labels: {job: pods, namespace: shop, severity: critical}
      exp_annotations: {summary: 'A partition has no working owner, so its buyers get no quotes.', runbook: docs/runbook.md#pricernoprogress}
- name: A busy deployment does not hide another's stale arrivals, lost purchases or dead letters
  interval: 1m
  input_series:
  - {series: 'pricer_quotes_total{job="pods",namespace="shop",reason="stale"}',
    values: 0+100x120}
  - {series: 'pricer_purchases_total{job="pods",namespace="shop"}',
    values: 0+10x60 600x60}
  - {series: 'pricer_dead_letters_total{job="pods",namespace="shop",reason="invalid"}',
    values: 0+1x120}
  - {series: 'pricer_quotes_total{job="pods",namespace="trial",reason="policy"}',
    values: 0+100000x120}
  - {series: 'pricer_purchases_total{job="pods",namespace="trial"}',
    values: 0+10000x120}
  promql_expr_test:
  - expr: count by (alertname, namespace) (ALERTS{alertstate="firing",job="pods"})
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="PricerStaleArrivals",namespace="shop"}', value: 1}
    - {labels: '{alertname="PricerPurchasesStopped",namespace="shop"}', value: 1}
    - {labels: '{alertname="PricerDeadLetters",namespace="shop"}', value: 1}
- name: One worker that refuses the catalog is enough
  interval: 1m
  input_series:
  - {series: 'pricer_catalog_refused{job="pricer",instance="a"}', values: 0x10}
  - {series: 'pricer_catalog_refused{job="pricer",instance="b"}', values: 0x4 1x5}
  alert_rule_test:
  - {eval_time: 3m, alertname: PricerCatalogRefused, exp_alerts: []}
  - eval_time: 7m
    alertname: PricerCatalogRefused
    exp_alerts:
    - exp_labels: {job: pricer, severity: warning}
      exp_annotations: {summary: 'A worker cannot use the catalog applied last, and keeps the one before.', runbook: docs/runbook.md#pricercatalogrefused}
