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
          enableServiceLinks: false
          securityContext: { runAsNonRoot: true, fsGroup: 10001 }
          containers:
            - name: train
              image: socialjgcf-train
              args: [train]
              envFrom: [{ configMapRef: { name: socialjgcf } }]
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { memory: 16Gi }
              volumeMounts:
                - { name: models, mountPath: /models }
                - { name: data, mountPath: /data, readOnly: true }
          volumes:
            - { name: models, persistentVolumeClaim: { claimName: socialjgcf-models } }
            - { name: data, persistentVolumeClaim: { claimName: socialjgcf-data } }
