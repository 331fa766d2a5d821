# A deployment is a job and a namespace. Every other target label may differ between its workers.
groups:
  # One series for each product, whichever worker has it. While two workers report a partition,
  # the larger counts. While none does, the rule repeats its own last value for up to 15 minutes,
  # so totals neither double nor dip.
  - name: pricer-totals
    rules:
      - record: product:pricer_offers:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_offers)
          or product:pricer_offers:max
            unless on (job, namespace, partition) pricer_offers
            and on (job, namespace, partition) last_over_time(pricer_offers[15m])
      - record: product:pricer_open_offers:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_open_offers)
          or product:pricer_open_offers:max
            unless on (job, namespace, partition) pricer_open_offers
            and on (job, namespace, partition) last_over_time(pricer_open_offers[15m])
      - record: product:pricer_revenue:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_revenue)
          or product:pricer_revenue:max
            unless on (job, namespace, partition) pricer_revenue
            and on (job, namespace, partition) last_over_time(pricer_revenue[15m])
      - record: product:pricer_margin:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_margin)
          or product:pricer_margin:max
            unless on (job, namespace, partition) pricer_margin
            and on (job, namespace, partition) last_over_time(pricer_margin[15m])
      - record: product:pricer_pending_revenue:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_pending_revenue)
          or product:pricer_pending_revenue:max
            unless on (job, namespace, partition) pricer_pending_revenue
            and on (job, namespace, partition) last_over_time(pricer_pending_revenue[15m])
      - record: product:pricer_excluded_revenue:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_excluded_revenue)
          or product:pricer_excluded_revenue:max
            unless on (job, namespace, partition) pricer_excluded_revenue
            and on (job, namespace, partition) last_over_time(pricer_excluded_revenue[15m])
      - record: product:pricer_best_fixed_revenue:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_best_fixed_revenue)
          or product:pricer_best_fixed_revenue:max
            unless on (job, namespace, partition) pricer_best_fixed_revenue
            and on (job, namespace, partition) last_over_time(pricer_best_fixed_revenue[15m])
      - record: product:pricer_best_fixed_revenue_low:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_best_fixed_revenue_low)
          or product:pricer_best_fixed_revenue_low:max
            unless on (job, namespace, partition) pricer_best_fixed_revenue_low
            and on (job, namespace, partition) last_over_time(pricer_best_fixed_revenue_low[15m])
      - record: product:pricer_best_fixed_revenue_high:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_best_fixed_revenue_high)
          or product:pricer_best_fixed_revenue_high:max
            unless on (job, namespace, partition) pricer_best_fixed_revenue_high
            and on (job, namespace, partition) last_over_time(pricer_best_fixed_revenue_high[15m])
      - record: product:pricer_best_fixed_margin:max
        expr: |
          max by (job, namespace, partition, product, currency) (pricer_best_fixed_margin)
          or product:pricer_best_fixed_margin:max
            unless on (job, namespace, partition) pricer_best_fixed_margin
            and on (job, namespace, partition) last_over_time(pricer_best_fixed_margin[15m])

  - name: pricer-alerts
    rules:
      - alert: PricerLagging
        expr: |
          sum by (job, namespace) (
            max by (job, namespace, partition, topic) (pricer_lag_records)
          ) > 10000
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The workers are more than 10,000 records behind."
          runbook: docs/runbook.md#pricerlagging
      - alert: PricerNoProgress
        # A partition is stuck; or has no owner; or a deployment has gone; or all of them have.
        expr: |
          time() - min by (job, namespace) (
            max by (job, namespace, partition) (pricer_watermark_timestamp_seconds)
          ) > 120
          or count by (job, namespace) (
            max by (job, namespace, partition) (pricer_watermark_timestamp_seconds)
          ) < max by (job, namespace) (pricer_partitions)
          or max by (job, namespace) (last_over_time(pricer_partitions[1h]))
            unless on (job, namespace) pricer_watermark_timestamp_seconds
          or absent_over_time(pricer_partitions[1h])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A partition has no working owner, so its buyers get no quotes."
          runbook: docs/runbook.md#pricernoprogress
      - alert: PricerCatalogRefused
        expr: |
          max by (job, namespace) (pricer_catalog_refused) > 0
        for: 0m
        labels: { severity: warning }
        annotations:
          summary: "A worker cannot use the catalog applied last, and keeps the one before."
          runbook: docs/runbook.md#pricercatalogrefused
      - alert: PricerDeadLetters
        expr: |
          sum by (job, namespace, reason) (increase(pricer_dead_letters_total[10m])) > 0
        for: 0m
        labels: { severity: warning }
        annotations:
          summary: "Events are being refused as {{ $labels.reason }}."
          runbook: docs/runbook.md#pricerdeadletters
      - alert: PricerPurchasesStopped
        expr: |
          sum by (job, namespace) (increase(pricer_purchases_total[30m])) == 0
          and sum by (job, namespace) (increase(pricer_quotes_total[30m]))
            * sum by (job, namespace) (increase(pricer_purchases_total[1d]))
            / sum by (job, namespace) (increase(pricer_quotes_total[1d])) > 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Quotes go out, but no purchase has come back for 30 minutes."
          runbook: docs/runbook.md#pricerpurchasesstopped
      - alert: PricerStaleArrivals
        expr: |
          sum by (job, namespace) (rate(pricer_quotes_total{reason="stale"}[5m]))
          / sum by (job, namespace) (rate(pricer_quotes_total[5m])) > 0.01
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of arrivals waited too long to be priced."
          runbook: docs/runbook.md#pricerstalearrivals
      - alert: PricerRevenueBelowEstimate
        expr: |
          product:pricer_margin:max < 0.85 * product:pricer_best_fixed_margin:max
          and product:pricer_offers:max{product!="(others)"} > 20000
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.product }} has earned over 15% less than its best fixed price."
          runbook: docs/runbook.md#pricerrevenuebelowestimate
