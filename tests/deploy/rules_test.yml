# For `promtool test rules`: each alert is quiet at first, and then fires.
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
  - {series: 'pricer_owned_partitions{job="pricer"}', values: 12x15}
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
  - {series: 'pricer_owned_partitions{job="pricer"}', values: 12x5 8x10}
  - {series: 'pricer_partitions{job="pricer"}', values: 12x15}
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
  - {series: 'pricer_owned_partitions{job="pricer"}', values: 12x5 stale}
  alert_rule_test:
  - eval_time: 5m
    alertname: PricerNoProgress
    exp_alerts: []
  - eval_time: 10m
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
