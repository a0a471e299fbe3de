apiVersion: v1
kind: Service
metadata: { name: socialjgcf-torchrun }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { job-name: socialjgcf-torchrun }
---
apiVersion: batch/v1
kind: Job
metadata: { name: socialjgcf-torchrun }
spec:
  completionMode: Indexed
  completions: 2 # these two and --nnodes must agree
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      labels: { app: socialjgcf-train }
    spec:
      subdomain: socialjgcf-torchrun
      restartPolicy: Never
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: train
          image: socialjgcf-train
          command: [torchrun]
          args:
            - --nnodes=2
            - --nproc-per-node=1
            - --node-rank=$(NODE_RANK)
            - --master-addr=socialjgcf-torchrun-0.socialjgcf-torchrun
            - -m
            - socialjgcf
            - train
          env:
            - name: NODE_RANK
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
          envFrom: [{ configMapRef: { name: socialjgcf } }]
          resources: # for GPUs, add a limit of nvidia.com/gpu and build with an empty TORCH_INDEX
            requests: { cpu: "4", memory: 16Gi }
            limits: { memory: 32Gi }
          volumeMounts:
            - { mountPath: /models, name: models }
            - { mountPath: /data, name: data, readOnly: true }
      volumes:
        - { name: models, persistentVolumeClaim: { claimName: socialjgcf-models } }
        - { name: data, persistentVolumeClaim: { claimName: socialjgcf-data } }
