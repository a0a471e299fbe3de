# Both need a storage class that many nodes can mount, with file locks, such as NFS 4.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: socialjgcf-models }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: socialjgcf-data }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
