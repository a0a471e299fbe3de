apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [storage.yaml, redis.yaml, api.yaml, retrain.yaml]

# Build the Dockerfile's two targets, push them, and add `newName` for your registry.
images:
  - { name: socialjgcf-serve, newTag: "0.1.0" }
  - { name: socialjgcf-train, newTag: "0.1.0" }

configMapGenerator:
  - name: socialjgcf
    options: { disableNameSuffixHash: true }
    literals:
      - SOCIALJGCF_STATE=redis://socialjgcf-redis:6379
      - SOCIALJGCF_INTERACTIONS=/data/interactions.csv
      - SOCIALJGCF_FRIENDS=/data/friends.csv
      - SOCIALJGCF_KEEP=5
