#!/usr/bin/env bash
# Usage: start.sh SYSTEM COMMAND...
# Inside sandbox.py: starts kubernetes, sge, htcondor or containers, and then runs the command.
# DEBIAN is the folder of the system's unpacked packages, and CONDA that of conda-forge's.
set -euo pipefail
export HOME=$PWD PATH=$CONDA/bin:/usr/sbin:/usr/bin:/bin
address=10.88.0.1
as_user=()

await() {
  for _ in {1..900}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  tail -n 20 ./*.log >&2
  return 1
}

furnish() {
  hostname node1
  ip link set lo up
  ip link add site0 type bridge
  ip address add $address/24 dev site0
  ip link set site0 up
  printf '%s\n' '127.0.0.1 localhost' "$address node1" >hosts
  printf '%s\n' "root:x:0:0::$HOME:/bin/bash" "user:x:1000:1000::$HOME:/bin/bash" >passwd
  mount --bind hosts /etc/hosts
  mount --bind passwd /etc/passwd
  mount --make-rshared /
  mount -t overlay overlay -o "lowerdir=$DEBIAN/usr:/usr" /usr
  for folder in /run /var/lib /var/log /var/spool /dev/shm /sys/fs/cgroup; do
    mount -t tmpfs tmpfs "$folder"
  done
  mount -t cgroup2 none /sys/fs/cgroup
}

# An image with next to nothing in it. Containers get this machine's /usr mounted.
make_image() {
  mkdir -p image/{usr,etc,tmp,proc,sys,dev,var/tmp}
  chmod 1777 image/tmp image/var/tmp
  for name in bin lib lib64; do ln -s "usr/$name" "image/$name"; done
  cp "$DEBIAN/bin/busybox" image/sleep
  cp passwd hosts image/etc
  echo inside >image/marker
}

start_containers() {
  make_image
  mkdir -p .config/containers
  export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf
  printf '%s\n' '[containers]' 'cgroups = "disabled"' '[engine]' 'cgroup_manager = "cgroupfs"' \
    'events_logger = "none"' 'runtime = "crun"' >"$CONTAINERS_CONF"
  printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/storage"' \
    'graphroot = "/var/lib/storage"' >"$CONTAINERS_STORAGE_CONF"
  apptainer --silent build image.sif image
}

start_kubernetes() {
  local token layer
  make_image
  mkdir archive cni /sys/fs/cgroup/init
  echo 1 >/sys/fs/cgroup/init/cgroup.procs
  tar -C image -cf archive/layer.tar .
  layer=$(sha256sum archive/layer.tar | cut -d' ' -f1)
  cat >archive/config.json <<JSON
{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]},
 "config": {"Cmd": ["/sleep", "1000000"], "Env": ["PATH=/usr/bin"]}}
JSON
  echo '[{"Config": "config.json", "RepoTags": ["localhost/bare:1"], "Layers": ["layer.tar"]}]' \
    >archive/manifest.json
  cat >cni/10.conflist <<JSON
{"cniVersion": "1.0.0", "name": "site", "plugins": [{"type": "bridge", "bridge": "site0",
 "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$HOME/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/bare:1"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$HOME/cni" }
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
TOML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $address
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enforceNodeAllocatable: []
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
YAML
  token=$(openssl rand -hex 16)
  echo "$token,admin,1,system:masters" >tokens.csv
  openssl genrsa -out accounts.key 2048
  export KUBECONFIG=$HOME/kubeconfig
  cat >"$KUBECONFIG" <<YAML
{apiVersion: v1, kind: Config, current-context: site,
 clusters: [{name: site, cluster: {server: "https://127.0.0.1:6443", certificate-authority: certs/apiserver.crt}}],
 users: [{name: admin, user: {token: $token}}],
 contexts: [{name: site, context: {cluster: site, user: admin}}]}
YAML
  etcd --data-dir /var/lib/etcd &>etcd.log &
  containerd --config containerd.toml &>containerd.log &
  kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir="$HOME/certs" \
    --bind-address=127.0.0.1 --advertise-address=$address --token-auth-file=tokens.csv --authorization-mode=RBAC \
    --service-account-{,signing-}key-file=accounts.key --service-account-issuer=https://site.test \
    --service-cluster-ip-range=10.96.0.0/24 --kubelet-preferred-address-types=InternalIP &>api.log &
  await kubectl get --raw /readyz
  tar -C archive -c config.json manifest.json layer.tar | ctr --namespace k8s.io images import -
  kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
    --service-account-private-key-file=accounts.key --root-ca-file=certs/apiserver.crt &>manager.log &
  kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 &>scheduler.log &
  kubelet --kubeconfig="$KUBECONFIG" --config=kubelet.yaml --node-ip=$address &>kubelet.log &
  await kubectl wait --for=condition=Ready node/node1
  await kubectl get serviceaccount default
}

# amend FILE NAME=VALUE... sets lines of a file in Grid Engine's format.
amend() {
  for setting in "${@:2}"; do sed -i "s|^${setting%%=*} .*|${setting%%=*} ${setting#*=}|" "$1"; done
}

start_sge() {
  local shipped=/usr/share/gridengine
  export SGE_ROOT=/var/lib/gridengine SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
  mkdir -p $SGE_ROOT/default/common /var/spool/gridengine/{spooldb,qmaster,execd} /run/gridengine
  cp -r "$DEBIAN"/var/lib/gridengine/. $SGE_ROOT
  ln -sfn $shipped/util $SGE_ROOT/util
  sed s/sgeadmin/none/ $shipped/default-bootstrap >$SGE_ROOT/default/common/bootstrap
  echo node1 >$SGE_ROOT/default/common/act_qmaster
  sed s/flush_time=00:00:15/flush_time=00:00:01/ $shipped/default-configuration >global
  amend global min_uid=0 min_gid=0 enforce_user=false load_report_time=00:00:02 mailer=/bin/true
  mount --bind global $shipped/default-configuration
  $shipped/scripts/init_cluster $SGE_ROOT default /var/spool/gridengine/spooldb root
  sge_qmaster
  await qconf -as node1
  qconf -ssconf >scheduling
  amend scheduling schedule_interval=0:0:1
  qconf -Msconf scheduling
  # shellcheck disable=SC2016
  printf '%s\n' 'pe_name smp' 'slots 8' {user_lists,xuser_lists,start_proc_args,stop_proc_args,qsort_args}' NONE' \
    'allocation_rule $pe_slots' {control_slaves,accounting_summary}' FALSE' \
    'job_is_first_task TRUE' 'urgency_slots min' >environment
  qconf -Ap environment
  qconf -sq >queue
  amend queue qname=all.q hostlist=node1 slots=4 load_thresholds=NONE pe_list=smp
  qconf -Aq queue
  sge_execd
  await sh -c 'qhost | grep -q lx-'
}

start_htcondor() {
  export CONDOR_CONFIG=$HOME/condor.conf
  as_user=(setpriv --reuid=1000 --regid=1000 --clear-groups)
  mkdir log spool execute
  cat >"$CONDOR_CONFIG" <<CONF
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = $HOME
LOCK = $HOME/log
RUN = $HOME/log
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
BASE_CGROUP =
ENABLE_KERNEL_TUNING = false
RUNBENCHMARKS = false
NUM_CPUS = 4
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
CONF
  chown -R 1000:1000 .
  "${as_user[@]}" condor_master -f &>master.log &
  await "${as_user[@]}" sh -c 'condor_q && condor_status -af Name | grep -q slot'
}

furnish
"start_$1" >&2
# This shell stays, to reap the orphans.
"${as_user[@]}" "${@:2}" &
wait $!
