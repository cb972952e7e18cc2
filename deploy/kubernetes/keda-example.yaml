# Scales the deployment billing to one consumer for each 1,000 records that its group has not read.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: billing
spec:
  scaleTargetRef:
    name: billing
  minReplicaCount: 1 # the offsets of a group with no members expire
  maxReplicaCount: 6 # no more than the topic has partitions
  triggers:
    - type: metrics-api
      metadata:
        url: http://tidemark.tidemark.svc:9380/api/v1/backlog?cluster=prod&name=billing&topic=orders
        valueLocation: unread
        targetValue: "1000"
