apiVersion: apps/v1
kind: StatefulSet
metadata: { name: socialjgcf-redis }
spec:
  serviceName: socialjgcf-redis
  selector:
    matchLabels: { app: socialjgcf-redis }
  template:
    metadata:
      labels: { app: socialjgcf-redis }
    spec:
      securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 999 }
      containers:
        - name: redis
          image: redis:7.4-alpine
          args: [--appendonly, "yes", --appendfsync, always, --maxmemory, 1500mb, --maxmemory-policy, noeviction]
          ports: [{ containerPort: 6379 }]
          readinessProbe:
            exec: { command: [sh, -c, "redis-cli ping | grep PONG"] }
          resources:
            requests: { cpu: 500m, memory: 2Gi }
            limits: { memory: 3Gi }
          volumeMounts: [{ name: state, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata: { name: socialjgcf-redis }
spec:
  clusterIP: None
  selector: { app: socialjgcf-redis }
  ports: [{ port: 6379 }]
---
# Redis has no password, so only this product's pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: socialjgcf-redis }
spec:
  podSelector:
    matchLabels: { app: socialjgcf-redis }
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app, operator: In, values: [socialjgcf-api, socialjgcf-train] }
