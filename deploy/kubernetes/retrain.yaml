apiVersion: batch/v1
kind: CronJob
metadata: { name: socialjgcf-retrain }
spec:
  schedule: "0 */6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy: # bad input and a held-back version would only repeat
        rules: [{ action: FailJob, onExitCodes: { operator: In, values: [2, 3] } }]
      template:
        metadata:
          labels: { app: socialjgcf-train }
        spec:
          restartPolicy: Never
          serviceAccountName: socialjgcf
          enableServiceLinks: false
          securityContext: { runAsNonRoot: true, fsGroup: 10001 }
          containers:
            - name: train
              image: socialjgcf-train
              args: [train]
              envFrom:
                - configMapRef: { name: socialjgcf }
                - secretRef: { name: socialjgcf-bucket, optional: true }
              env:
                - name: SOCIALJGCF_DATABASE
                  valueFrom:
                    secretKeyRef: { name: socialjgcf, key: database-url }
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { memory: 16Gi }
              volumeMounts:
                - { name: tmp, mountPath: /tmp } # the model, until it is uploaded
          volumes:
            - { name: tmp, emptyDir: {} }
