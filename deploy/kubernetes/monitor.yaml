# The monitor, with its settings, its volume and its service. See docs/deploying.md.
apiVersion: v1
kind: Namespace
metadata:
  name: tidemark
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidemark
  namespace: tidemark
data:
  tidemark.yaml: |
    clusters:
      - name: prod
        bootstrap_servers: kafka.kafka.svc:9092
        read_only: true
        # command_config: /etc/tidemark-secrets/client.properties
    # alerts:
    #   - type: slack
    #     url_file: /etc/tidemark-secrets/slack-url
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tidemark
  namespace: tidemark
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 2Gi # leave room beyond --history-size for each cluster
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark
  namespace: tidemark
spec:
  # Only one monitor can hold the data directory, and two would alert twice.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: tidemark
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidemark
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that begin with TIDEMARK_ and KAFKA_
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: monitor
          image: registry.example.com/tidemark:VERSION # build it from the Dockerfile
          args:
            - monitor
            - --config=/etc/tidemark/tidemark.yaml
            - --data-dir=/var/lib/tidemark/monitor
            # Probes and scrapes name the pod by its address, which is accepted.
            # Any other name must be listed.
            - --http=0.0.0.0:9380
            - --http-host=tidemark
            - --http-host=tidemark.tidemark
            - --http-host=tidemark.tidemark.svc
            - --http-host=tidemark.tidemark.svc.cluster.local
          ports:
            - name: http
              containerPort: 9380
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Not /readyz, which would take the dashboard away just when Kafka is down.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/tidemark}
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
            - {name: secrets, mountPath: /etc/tidemark-secrets, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: tidemark}
        - name: config
          configMap: {name: tidemark}
        - name: secrets
          secret: {secretName: tidemark, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemark
  namespace: tidemark
  labels:
    app.kubernetes.io/name: tidemark
spec:
  selector:
    app.kubernetes.io/name: tidemark
  ports:
    - {name: http, port: 9380, targetPort: http}
