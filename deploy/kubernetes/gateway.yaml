# Needs the ConfigMap pricer-catalog and the Secret pricer, with PRICER_GATEWAY_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pricer-gateway
spec:
  replicas: 2
  selector:
    matchLabels: { app: pricer-gateway }
  template:
    metadata:
      labels: { app: pricer-gateway }
    spec:
      terminationGracePeriodSeconds: 20 # it answers the requests under way, and sends its voids
      enableServiceLinks: false # a Service named pricer would set PRICER_PORT
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: gateway
          image: streaming-pricer:0.1.0
          args: [gateway, --catalog, /etc/pricer/catalog.toml, --host, 0.0.0.0, --port, "8400"]
          envFrom: [{ secretRef: { name: pricer } }]
          ports: [{ name: http, containerPort: 8400 }]
          # Not /health, which fails without Kafka: that is when buyers need the list prices.
          readinessProbe:
            httpGet: { path: /alive, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /alive, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: catalog, mountPath: /etc/pricer, readOnly: true }]
      volumes: [{ name: catalog, configMap: { name: pricer-catalog } }]
---
apiVersion: v1
kind: Service
metadata:
  name: pricer-gateway
spec:
  selector: { app: pricer-gateway }
  ports: [{ port: 80, targetPort: http }]
