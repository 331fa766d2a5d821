groups:
  # One series for each product, whichever worker has it. While two workers report a partition,
  # the larger counts. While none does, its last value stands in, so totals neither double nor dip.
  - name: pricer-totals
    rules:
      - record: product:pricer_offers:max
        expr: |
          max without (instance, pod) (
            pricer_offers
            or (last_over_time(pricer_offers[15m]) unless on (job, partition) pricer_offers)
          )
      - record: product:pricer_revenue:max
        expr: |
          max without (instance, pod) (
            pricer_revenue
            or (last_over_time(pricer_revenue[15m]) unless on (job, partition) pricer_revenue)
          )
      - record: product:pricer_margin:max
        expr: |
          max without (instance, pod) (
            pricer_margin
            or (last_over_time(pricer_margin[15m]) unless on (job, partition) pricer_margin)
          )
      - record: product:pricer_pending_revenue:max
        expr: |
          max without (instance, pod) (
            pricer_pending_revenue
            or (last_over_time(pricer_pending_revenue[15m]) unless on (job, partition) pricer_pending_revenue)
          )
      - record: product:pricer_excluded_revenue:max
        expr: |
          max without (instance, pod) (
            pricer_excluded_revenue
            or (last_over_time(pricer_excluded_revenue[15m]) unless on (job, partition) pricer_excluded_revenue)
          )
      - record: product:pricer_best_fixed_revenue:max
        expr: |
          max without (instance, pod) (
            pricer_best_fixed_revenue
            or (last_over_time(pricer_best_fixed_revenue[15m]) unless on (job, partition) pricer_best_fixed_revenue)
          )
      - record: product:pricer_best_fixed_revenue_low:max
        expr: |
          max without (instance, pod) (
            pricer_best_fixed_revenue_low
            or (last_over_time(pricer_best_fixed_revenue_low[15m]) unless on (job, partition) pricer_best_fixed_revenue_low)
          )
      - record: product:pricer_best_fixed_revenue_high:max
        expr: |
          max without (instance, pod) (
            pricer_best_fixed_revenue_high
            or (last_over_time(pricer_best_fixed_revenue_high[15m]) unless on (job, partition) pricer_best_fixed_revenue_high)
          )
      - record: product:pricer_best_fixed_margin:max
        expr: |
          max without (instance, pod) (
            pricer_best_fixed_margin
            or (last_over_time(pricer_best_fixed_margin[15m]) unless on (job, partition) pricer_best_fixed_margin)
          )

  - name: pricer-alerts
    rules:
      - alert: PricerLagging
        expr: |
          sum by (job) (pricer_lag_records) > 10000
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The workers are more than 10,000 records behind."
          runbook: docs/runbook.md#pricerlagging
      - alert: PricerNoProgress
        expr: |
          time() - min by (job) (pricer_watermark_timestamp_seconds) > 120
          or sum by (job) (pricer_owned_partitions) < max by (job) (pricer_partitions)
          or absent(pricer_owned_partitions)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A partition has no working owner, so its buyers get no quotes."
          runbook: docs/runbook.md#pricernoprogress
      - alert: PricerDeadLetters
        expr: |
          sum by (job, reason) (increase(pricer_dead_letters_total[10m])) > 0
        for: 0m
        labels: { severity: warning }
        annotations:
          summary: "Events are being refused as {{ $labels.reason }}."
          runbook: docs/runbook.md#pricerdeadletters
      - alert: PricerPurchasesStopped
        expr: |
          sum by (job) (increase(pricer_purchases_total[30m])) == 0
          and sum by (job) (increase(pricer_quotes_total[30m]))
            * sum by (job) (increase(pricer_purchases_total[1d]))
            / sum by (job) (increase(pricer_quotes_total[1d])) > 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Quotes go out, but no purchase has come back for 30 minutes."
          runbook: docs/runbook.md#pricerpurchasesstopped
      - alert: PricerStaleArrivals
        expr: |
          sum by (job) (rate(pricer_quotes_total{reason="stale"}[5m]))
          / sum by (job) (rate(pricer_quotes_total[5m])) > 0.01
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
