#!/usr/bin/env bash
# Starts a cluster of one node in $CLUSTER_DIR, and runs a command beside it. Only scripts/check-kubernetes
# may call this, since it must be the first process of new namespaces.
set -euo pipefail
(($$ == 1)) || { echo "run scripts/check-kubernetes" >&2 && exit 2; }
repo="$PWD"
dir="$CLUSTER_DIR"
node=node-1
address=10.200.0.1
server="https://$address:6443"
export CONTAINERD_ADDRESS="$dir/containerd.sock" KUBECONFIG="$dir/admin.kubeconfig"
mkdir -p "$dir"/{logs,volume,var-lib,var-log,cni,pause/bin}
cd "$dir"

hide_the_host() {
  touch docker.sock
  mount --bind /var/run/docker.sock docker.sock
  mount -t tmpfs none /run
  touch /run/docker.sock
  mount --bind docker.sock /run/docker.sock
  mount --bind var-lib /var/lib
  mount --bind var-log /var/log

  # Mounted again, each hierarchy has the cluster's own cgroup as its root.
  local mounts target type options
  mounts="$(findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)"
  mount -t tmpfs none /sys/fs/cgroup
  while read -r target type options; do
    mkdir -p "$target"
    mount -t "$type" -o "$options" none "$target"
  done <<<"$mounts"

  # The kubelet wants these three values, and would set them for the whole machine. The network's
  # settings are those of this namespace, so they stay writable.
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  local setting
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    echo "${setting#*=}" >"sysctl-$(basename "${setting%=*}")"
    mount --bind "sysctl-$(basename "${setting%=*}")" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
  hostname "$node"
  ip link set lo up
  ip link add node type veth peer name nowhere
  ip address add "$address/24" dev node
  ip link set node up
  ip link set nowhere up
  ip route add default dev node
}

# kubeconfig NAME TOKEN
kubeconfig() {
  cat >"$1.kubeconfig" <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "only",
 "clusters": [{"name": "only", "cluster": {"server": "$server", "certificate-authority": "$dir/ca.crt"}}],
 "users": [{"name": "only", "user": {"token": "$2"}}],
 "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}]}
END
}

write_settings() {
  local key=(-x509 -newkey rsa:2048 -nodes -days 3650)
  openssl req "${key[@]}" -subj /CN=ca -keyout ca.key -out ca.crt 2>/dev/null
  openssl req "${key[@]}" -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=IP:$address" -addext basicConstraints=CA:FALSE 2>/dev/null
  local token
  token="$(openssl rand -hex 16)"
  echo "$token,admin,admin,system:masters" >tokens.csv
  kubeconfig admin "$token"

  cat >cni/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
 "ipam": {"type": "host-local", "subnet": "10.201.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$dir/containerd"
grpc.address = "$CONTAINERD_ADDRESS"
[plugins."io.containerd.internal.v1.opt"]
path = "$dir/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 100Mi }
resolvConf: ""
staticPodPath: ""
volumePluginDir: $dir/volume-plugins
featureGates: { KubeletInUserNamespace: true }
END
}

# keep NAME ARGUMENT...: starts the program again when it ends, unless the file NAME.down exists.
keep() {
  while true; do
    [[ -e "$1.down" ]] || "$@" >>"logs/$1.log" 2>&1 || true
    sleep 0.5
  done 2>/dev/null &
}

# await WHAT COMMAND...
await() {
  local end=$((SECONDS + 120))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > end)); then
      tail --lines 15 logs/* >&2
      echo "cluster: $1 is not ready" >&2
      exit 1
    fi
    sleep 0.2
  done
}

import_pause_image() {
  cp /bin/busybox pause/bin/sleep
  local image
  image="$(tar --create --directory pause . | docker import --change 'ENTRYPOINT ["/bin/sleep", "100000"]' -)"
  docker save "$image" >pause.tar
  docker rmi "$image" >/dev/null
  ctr --namespace k8s.io images import --index-name localhost/pause:1 pause.tar >/dev/null
}

start_programs() {
  keep etcd --data-dir etcd --unsafe-no-fsync
  keep containerd --config containerd.toml
  keep kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" \
    --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv \
    --authorization-mode RBAC --service-cluster-ip-range 10.202.0.0/24 --service-account-issuer "$server" \
    --service-account-key-file server.key --service-account-signing-key-file server.key \
    --kubelet-preferred-address-types InternalIP
  await containerd ctr version
  import_pause_image
  await "the API server" kubectl get --raw /readyz
  local client=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  keep kube-controller-manager "${client[@]}" --service-account-private-key-file server.key \
    --root-ca-file ca.crt --flex-volume-plugin-dir "$dir/volume-plugins" --pvclaimbinder-sync-period 1s
  keep kube-scheduler "${client[@]}"
  keep kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip "$address"
  await "the node" kubectl wait --for condition=Ready "node/$node"
}

# As the owner's manual says, but for the volume and the GPUs, which are made up.
install_manifests() {
  kubectl apply --filename "$repo/images/kubernetes.yaml" --filename - >/dev/null <<END
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "reax-models"},
 "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadOnlyMany"], "hostPath": {"path": "$dir/volume"}}}
END
  kubectl patch node "$node" --subresource status --type merge \
    --patch '{"status": {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": "2"}}}' >/dev/null
  await "the claim" kubectl wait --namespace reax --for 'jsonpath={.status.phase}=Bound' pvc/reax-models
  await "the token" kubectl wait --namespace reax --for 'jsonpath={.data.token}' secret/reax-worker-token
  await "the namespace" kubectl get --namespace reax serviceaccount/default
  kubeconfig worker "$(kubectl get --namespace reax secret/reax-worker-token --output 'jsonpath={.data.token}' | base64 --decode)"
}

hide_the_host
write_settings
start_programs
install_manifests
echo "cluster: ready after $SECONDS s" >&2
cd "$repo"
"$@"
