#!/usr/bin/env bash
# Runs a command beside a one-node Slurm on loopback, which stops when the command ends. As root, on Debian:
#   apt-get install slurm-wlm munge
#   tests/start_slurm.sh .venv/bin/pytest tests/test_slurm.py
set -euo pipefail
home=$(mktemp -d)
chmod 755 "$home"
stop() {
    scancel --me || true
    for _ in $(seq 60); do [ -z "$(squeue --noheader 2>/dev/null)" ] && break; sleep 1; done
    scontrol shutdown || true
    kill $(jobs -p) 2>/dev/null || true
    wait
    rm -rf "$home"
}
trap stop EXIT
node=$(hostname -s)
export SLURM_CONF=$home/slurm.conf CRESPJAX_TEST_SLURM=1
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$home/munge.socket,cred_expire=10
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END
mkdir "$home/state" "$home/spool"
mungekey --create --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" --pid-file "$home/munge.pid" \
    --seed-file "$home/munge.seed" >"$home/munge.log" 2>&1 &
until [ -S "$home/munge.socket" ]; do sleep 0.1; done
slurmctld -D >"$home/slurmctld.log" 2>&1 &
slurmd -D >"$home/slurmd.log" 2>&1 &
for _ in $(seq 60); do
    [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ] && { "$@"; exit; }
    sleep 1
done
tail "$home"/*.log
exit 1
