#!/usr/bin/env bash
# Run a command beside a one-node Slurm from Debian's packages. Needs root.
# Slurm lives in private network, mount and process namespaces, so it touches nothing else and ends with the command.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    if ! command -v slurmctld >/dev/null || ! command -v ip >/dev/null; then
        apt-get update -qq
        apt-get install -y -qq slurm-wlm munge iproute2
    fi
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
shift

ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, Slurm's look-ups of localhost fail
mount -t tmpfs none /etc/slurm
mount -t tmpfs none /run
state=/run/slurm
mkdir -p $state/{controller,node} /run/munge

mungekey --create --keyfile $state/munge.key
munged --force --key-file $state/munge.key --log-file $state/munged.log --seed-file $state/munge.seed

for index in 0 1; do mknod $state/gpu$index c 1 3; done  # stand-ins: jobs are given one, and train on the CPU
echo "Name=gpu File=$state/gpu[0-1]" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<EOF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu
MinJobAge=600
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
EOF
slurmctld
slurmd
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format %T)" = idle ] && { "$@"; exit; }
    sleep 1
done
cat $state/*.log >&2
exit 1
