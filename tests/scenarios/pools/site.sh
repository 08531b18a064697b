#!/usr/bin/env bash
# Usage: site.sh enter SERVERS COMMAND...   run the command as root in a site of its own
#        site.sh slurm | wide_slurm | large_slurm | sshd
#                                           inside it, start those servers and wait for them
# A site has its own network, host name, processes, /run and home folder, and all of it goes with the
# command. SERVERS is the folder of tools/setup/unpack_servers.sh.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
site=/run/site

await() {
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  tail -n 20 "$site"/*.log >&2
  return 1
}

furnish() {
  local name
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir -p "$site"/{usr/sbin,state,spool/localhost} /run/sshd /run/home/.ssh
  for name in slurmctld slurmd slurmstepd; do ln -s "$name-wlm" "$site/usr/sbin/$name"; done
  mount -t overlay overlay -o "lowerdir=$site/usr:$1/usr:/usr" /usr
  printf '%s\n' 'root:*:0:0::/run/home:/bin/bash' 'sshd:*:99:65534::/run/sshd:/bin/false' \
    'nobody:*:65534:65534::/:/bin/false' >"$site/passwd"
  mount --bind "$site/passwd" /etc/passwd
  hostname localhost
  # Slurm finds no address while 127.0.0.1 is the only one.
  ip link set lo up
  ip link add name site0 type veth peer name site1
  for name in 127.1.0.{1..5}; do ip address add "$name/16" dev site0; done
  ip link set site0 up
  ip link set site1 up
  export HOME=/run/home SLURM_CONF=$site/slurm.conf ROOST_TEST_SITE=$site PATH
  unset SSH_AUTH_SOCK http_proxy https_proxy HTTPS_PROXY
}

start_slurm() {
  cat >"$SLURM_CONF" <<CONF
ClusterName=site
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$site/munge.socket
StateSaveLocation=$site/state
SlurmdSpoolDir=$site/spool/%n
SlurmdPidFile=$site/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
# While localhost is the only node that Slurm has read, it takes any name for it.
${1:-}
NodeName=localhost CPUs=8 RealMemory=65536 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES MaxTime=1-0 PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
CONF
  printf 'Name=gpu File=%s\n' /dev/null /dev/zero >"$site/gres.conf"
  mungekey --create --keyfile "$site/munge.key"
  munged -F -f --key-file "$site/munge.key" --socket "$site/munge.socket" \
    --pid-file "$site/munge.pid" --seed-file "$site/munge.seed" &>"$site/munge.log" &
  await munge -n --socket "$site/munge.socket"
  slurmctld -D &>"$site/slurmctld.log" &
  await grep -q 'Running as primary' "$site/slurmctld.log"
  slurmd -D &>"$site/slurmd.log" &
  await sh -c 'sinfo --noheader --format=%t | grep -qx idle'
}

# start_slurm_with PARTITIONS NODE...
# The names must sort after localhost. A job script runs on its first node, and steps reach its srun
# only there.
start_slurm_with() {
  local name number=1 nodes=
  echo '127.0.0.1 localhost' >"$site/hosts"
  for name in "${@:2}"; do
    echo "127.0.0.$((++number)) $name" >>"$site/hosts"
    nodes+="NodeName=$name CPUs=8 RealMemory=65536 Gres=gpu:2"$'\n'
    mkdir "$site/spool/$name"
  done
  mount --bind "$site/hosts" /etc/hosts
  start_slurm "$nodes$1"
  for name in "${@:2}"; do
    unshare --uts sh -c "hostname $name; exec slurmd -D" &>"$site/$name.log" &
    await sh -c "sinfo --noheader --nodes=$name --format=%t | grep -qx idle"
  done
}

# The partition `wide` has a second node, and jobs in `patient` are warned of their preemption.
start_wide_slurm() {
  start_slurm_with 'PartitionName=wide Nodes=localhost,second PriorityTier=2
PartitionName=patient Nodes=localhost PriorityTier=1 GraceTime=600' second
}

# The partition `large` has four nodes.
start_large_slurm() {
  start_slurm_with 'PartitionName=large Nodes=localhost,node2,node3,node4' node{2..4}
}

# The user knows the keys of alpha and beta and not that of stranger, and nothing listens at gone.
start_sshd() {
  local name number=1
  ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/site
  for name in alpha beta stranger gone; do
    number=$((number + 1))
    printf 'Host %s\n HostName 127.1.0.%s\n Port 2222\n IdentityFile ~/.ssh/site\n' \
      "$name" "$number" >>~/.ssh/config
    [[ $name != gone ]] || continue
    ssh-keygen -q -t ed25519 -N '' -f "$site/$name.key"
    [[ $name == stranger ]] ||
      echo "[127.1.0.$number]:2222 $(<"$site/$name.key.pub")" >>~/.ssh/known_hosts
    unshare --uts sh -c "hostname $name; exec /usr/sbin/sshd -D -e -f /dev/null -h $site/$name.key \
      -o ListenAddress=127.1.0.$number:2222 -o AuthorizedKeysFile=.ssh/site.pub -o PidFile=none" \
      &>"$site/$name.log" &
    await grep -q 'Server listening' "$site/$name.log"
  done
}

case $1 in
enter) exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" inside "${@:2}" ;;
inside)
  furnish "$2"
  # This shell stays, to reap the site's orphans.
  "${@:3}" &
  wait $!
  ;;
slurm | wide_slurm | large_slurm | sshd) "start_$1" ;;
esac
