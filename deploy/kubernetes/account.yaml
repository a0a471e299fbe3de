# Give this account a role that may use the bucket, or put keys in the Secret `socialjgcf-bucket`.
apiVersion: v1
kind: ServiceAccount
metadata: { name: socialjgcf }
automountServiceAccountToken: false
