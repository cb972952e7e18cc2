# For the Prometheus Operator. The job takes the service's name, tidemark, as the alert rules expect.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tidemark
  namespace: tidemark
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tidemark
  endpoints:
    - port: http
      path: /metrics
      interval: 30s
