apiVersion: apps/v1
kind: Deployment
metadata: { name: socialjgcf-api }
spec:
  selector:
    matchLabels: { app: socialjgcf-api }
  template:
    metadata:
      labels: { app: socialjgcf-api }
    spec:
      serviceAccountName: socialjgcf
      enableServiceLinks: false # they would be named SOCIALJGCF_*, like the options
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: api
          image: socialjgcf-serve
          args: [serve, --host, 0.0.0.0, --wait-for-model]
          envFrom:
            - configMapRef: { name: socialjgcf }
            - secretRef: { name: socialjgcf-bucket, optional: true }
          env: # you create this Secret, so that no key is ever in the repository
            - name: SOCIALJGCF_API_KEY
              valueFrom:
                secretKeyRef: { name: socialjgcf, key: api-key }
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # until the Service has stopped sending requests here
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: tmp, mountPath: /tmp } # the copy of the model, and two during a swap
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: socialjgcf-api }
spec:
  selector: { app: socialjgcf-api }
  ports: [{ port: 80, targetPort: http }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: socialjgcf-api }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: socialjgcf-api }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: socialjgcf-api }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: socialjgcf-api }
