apiVersion: 1
providers:
  - name: pricer
    type: file
    options:
      path: $PRICER_DASHBOARDS
