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
      serviceAccountName: socialjgcf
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
            - name: SOCIALJGCF_DATABASE
              valueFrom:
                secretKeyRef: { name: socialjgcf, key: database-url }
          envFrom:
            - configMapRef: { name: socialjgcf }
            - secretRef: { name: socialjgcf-bucket, optional: true }
          resources: # for GPUs, add a limit of nvidia.com/gpu and build with an empty TORCH_INDEX
            requests: { cpu: "4", memory: 16Gi }
            limits: { memory: 32Gi }
          volumeMounts:
            - { name: tmp, mountPath: /tmp } # the model, until it is uploaded
      volumes:
        - { name: tmp, emptyDir: {} }
