# Needs the ConfigMap pricer-catalog and the Secret pricer. See docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pricer-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: pricer-worker }
  template:
    metadata:
      labels: { app: pricer-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9400" }
    spec:
      terminationGracePeriodSeconds: 20 # on SIGTERM it finishes its batch and leaves the group
      enableServiceLinks: false # a Service named pricer would set PRICER_PORT
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: worker
          image: streaming-pricer:0.1.0
          args: [worker, --catalog, /etc/pricer/catalog.toml, --host, 0.0.0.0, --port, "9400"]
          envFrom: [{ secretRef: { name: pricer } }]
          # Kubernetes delays a restart by up to 5 minutes unless the container ran for 10.
          env: [{ name: PRICER_PATIENCE, value: "660" }]
          ports: [{ name: metrics, containerPort: 9400 }]
          readinessProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 5
          # A worker exits by itself after that long an outage. This is for one that cannot.
          livenessProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 72
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: catalog, mountPath: /etc/pricer, readOnly: true }]
      volumes: [{ name: catalog, configMap: { name: pricer-catalog } }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pricer-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: pricer-worker }
