# What a worker needs in a cluster, and no more. docs/owner/kubernetes.md says how to use it.
apiVersion: v1
kind: Namespace
metadata:
  name: reax
  labels:
    # Also if the worker's token is stolen, no pod here gets more than the worker asks for.
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: reax-worker, namespace: reax }
automountServiceAccountToken: false
---
# A token that does not expire, for a worker outside the cluster. Delete it to revoke it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: reax-worker-token
  namespace: reax
  annotations: { kubernetes.io/service-account.name: reax-worker }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: reax-worker, namespace: reax }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, list, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [get, create] }
  # Only an event says why a Job gets no pod.
  - { apiGroups: [""], resources: [events], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: reax-worker, namespace: reax }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: reax-worker }
subjects:
  - { kind: ServiceAccount, name: reax-worker, namespace: reax }
---
# A second barrier, where the cluster's network plugin enforces it. The runner also confines itself.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: no-network, namespace: reax }
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# It binds to your PersistentVolume of the same name, which every node and the worker's machine must mount.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: reax-models, namespace: reax }
spec:
  volumeName: reax-models
  storageClassName: ""
  accessModes: [ReadOnlyMany]
  resources: { requests: { storage: 1Gi } }
