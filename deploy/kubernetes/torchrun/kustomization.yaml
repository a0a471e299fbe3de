# One training run over several nodes. Apply it after the folder above, whose objects it uses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
images:
  - { name: socialjgcf-train, newTag: "0.1.0" }
