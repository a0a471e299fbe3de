apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [account.yaml, redis.yaml, api.yaml, retrain.yaml]

# Build the Dockerfile's two targets, push them, and add `newName` for your registry.
images:
  - { name: socialjgcf-serve, newTag: "0.1.0" }
  - { name: socialjgcf-train, newTag: "0.1.0" }

configMapGenerator:
  - name: socialjgcf
    options: { disableNameSuffixHash: true }
    literals:
      - SOCIALJGCF_MODELS=s3://your-bucket/models
      - AWS_REGION=us-east-1 # for a store other than Amazon's, add AWS_ENDPOINT_URL
      - SOCIALJGCF_STATE=redis://socialjgcf-redis:6379
      - SOCIALJGCF_INTERACTIONS=events # a table or a query, like the next
      - SOCIALJGCF_FRIENDS=follows
      - SOCIALJGCF_KEEP=5
