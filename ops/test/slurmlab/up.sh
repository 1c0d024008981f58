#!/bin/bash
# One-machine Slurm cluster with accounting and fake GPUs. Run as root.
# Needs the packages slurm-wlm, slurmdbd, slurm-wlm-mysql-plugin, munge, mariadb-server and iproute2.
# It runs the system's Slurm, or the one in SLURM_UNPACKED, a folder that unpack.sh wrote.
# Idempotent: starts only what is not running and keeps an existing slurm.conf, slurmdbd.conf and database.
# All state is in $S. Everything runs in private network (loopback only) and mount namespaces,
# so nothing is reachable from outside and the lab users never enter the real /etc/passwd.
# Use it:  $S/in sacct -a -X      $S/in runuser -u alice -- sbatch ...
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
S=${SLURM_LAB:?name a folder for the state of the cluster, as an absolute path}
alive() { [ -s "$S/run/$1.pid" ] && grep -qa "$2" "/proc/$(cat "$S/run/$1.pid")/cmdline" 2>/dev/null; }
await() {
  for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done
  echo "timed out: $* (see $S/log)" >&2
  exit 1
}

if [ "${1:-}" = --namespace ]; then
  ip link set lo up
  ip addr add 127.0.0.2/8 dev lo # Without a second address, getaddrinfo(AI_ADDRCONFIG) finds no IPv4.
  # An overlay, because a bind mount of passwd would be lost at the machine's next useradd.
  mount -t overlay overlay -o "lowerdir=/etc,upperdir=$S/ovl/up,workdir=$S/ovl/work" /etc
  if [ -n "${SLURM_UNPACKED:-}" ]; then
    mount -t overlay overlay -o "lowerdir=$SLURM_UNPACKED/usr:/usr" /usr
    # Slurm must not find the other release's plugins.
    plugins=$(cd "$SLURM_UNPACKED" && echo usr/lib/*/slurm-wlm)
    mount --bind "$SLURM_UNPACKED/$plugins" "/$plugins"
  fi
  echo $$ >"$S/run/ns.pid"
  exec sleep infinity
fi

if [ "${1:-}" != --inside ]; then
  mkdir -p "$S"/{etc,run,log,spool,ctld,dev,work}; chmod 755 "$S"; chmod 1777 "$S/work"
  if ! alive ns sleep; then
    mkdir -p "$S"/ovl/{up,work}; cp /etc/passwd /etc/group "$S/ovl/up/"; i=61001
    for u in alice bob carol; do
      echo "$u:x:$i:$i::$S/work:/bin/bash" >>"$S/ovl/up/passwd"; echo "$u:x:$i:" >>"$S/ovl/up/group"; i=$((i+1))
    done
    rm -f "$S/run/ns.pid"
    setsid unshare --net --mount bash "$0" --namespace </dev/null >"$S/log/ns.log" 2>&1 &
    await alive ns sleep
  fi
  # It is written once, since a scraper may be running it when the lab resumes.
  [ -f "$S/in" ] || cat >"$S/in" <<E
#!/bin/sh
export SLURM_CONF=$S/etc/slurm.conf
exec nsenter -t "\$(cat $S/run/ns.pid)" -n -m --wdns="\$PWD" "\$@"
E
  chmod +x "$S/in"
  SLURM_LAB=$S exec "$S/in" bash "$(readlink -f "$0")" --inside
fi

H=$(hostname -s); NODES="v1 v2 a1 h1 c1"
AT="NodeHostname=$H NodeAddr=127.0.0.1"; BASE=CPU=222.22,Mem=47.62G; A100=GRES/gpu:a100=4000,GRES/gpu:a100_3g.20gb=2000
[ -f "$S/etc/slurm.conf" ] || cat >"$S/etc/slurm.conf" <<E
ClusterName=lab
SlurmctldHost=$H(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/munge
AuthInfo=socket=$S/run/munge.sock
StateSaveLocation=$S/ctld
SlurmdSpoolDir=$S/spool/%n
SlurmctldPidFile=$S/run/slurmctld.pid
SlurmdPidFile=$S/run/slurmd-%n.pid
SlurmctldLogFile=$S/log/slurmctld.log
SlurmdLogFile=$S/log/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=256
SchedulerParameters=sched_interval=2,bf_interval=2,batch_sched_delay=0
GresTypes=gpu
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=16819
AccountingStoragePass=$S/run/munge.sock
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu,gres/gpu:v100,gres/gpu:a100,gres/gpu:h100,gres/gpu:a100_3g.20gb
AccountingStoreFlags=job_comment
PriorityType=priority/multifactor
PriorityFlags=MAX_TRES
PriorityDecayHalfLife=7-0
PriorityCalcPeriod=1
PriorityWeightFairshare=100000
PriorityWeightAge=1000
PriorityWeightQOS=1000
PreemptType=preempt/qos
PreemptMode=REQUEUE
NodeName=DEFAULT Sockets=2 ThreadsPerCore=1
NodeName=v1 $AT Port=17001 CoresPerSocket=20 RealMemory=191000 Gres=gpu:v100:4
NodeName=v2 $AT Port=17002 CoresPerSocket=20 RealMemory=191000 Gres=gpu:v100:4
NodeName=a1 $AT Port=17003 CoresPerSocket=24 RealMemory=510000 Gres=gpu:a100:3,gpu:a100_3g.20gb:2
NodeName=h1 $AT Port=17004 CoresPerSocket=24 RealMemory=510000 Gres=gpu:h100:4
NodeName=c1 $AT Port=17005 CoresPerSocket=32 RealMemory=256000
PartitionName=gpu Nodes=v1,v2 Default=YES TRESBillingWeights=$BASE,GRES/gpu=2200.0
PartitionName=typed Nodes=v1,a1,h1 TRESBillingWeights=$BASE,$A100,GRES/gpu:h100=12200
PartitionName=both Nodes=a1,h1 TRESBillingWeights=$BASE,$A100,GRES/gpu=2200.0
PartitionName=noweights Nodes=v1,v2,c1
PartitionName=cpu Nodes=c1 TRESBillingWeights=CPU=1.0,Mem=0.25G
E
[ -f "$S/etc/gres.conf" ] || cat >"$S/etc/gres.conf" <<E
NodeName=v1 Name=gpu Type=v100 File=$S/dev/gpu[0-3]
NodeName=v2 Name=gpu Type=v100 File=$S/dev/gpu[0-3]
NodeName=a1 Name=gpu Type=a100 File=$S/dev/gpu[0-2]
NodeName=a1 Name=gpu Type=a100_3g.20gb File=$S/dev/gpu[3-4]
NodeName=h1 Name=gpu Type=h100 File=$S/dev/gpu[0-3]
E
# The lab uses no cgroups, but Slurm 22.05 cannot turn the plugin off.
[ -f "$S/etc/cgroup.conf" ] ||
  echo "CgroupPlugin=$([ -n "${SLURM_UNPACKED:-}" ] && echo disabled || echo cgroup/v1)" >"$S/etc/cgroup.conf"
[ -f "$S/etc/slurmdbd.conf" ] || (umask 077; cat >"$S/etc/slurmdbd.conf" <<E
AuthType=auth/munge
AuthInfo=socket=$S/run/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=$H
DbdAddr=127.0.0.1
DbdPort=16819
SlurmUser=root
PidFile=$S/run/slurmdbd.pid
LogFile=$S/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=13306
StorageUser=slurm
StoragePass=lab
StorageLoc=slurm_acct_db
E
)
for i in 0 1 2 3 4; do [ -e "$S/dev/gpu$i" ] || mknod -m 666 "$S/dev/gpu$i" c 1 3; done

[ -f "$S/etc/munge.key" ] || mungekey -c -k "$S/etc/munge.key"
alive munged munged || munged --force --key-file="$S/etc/munge.key" --socket="$S/run/munge.sock" \
  --pid-file="$S/run/munged.pid" --log-file="$S/log/munged.log" --seed-file="$S/run/munge.seed"

# A MariaDB that starts deletes the temporary tables that it finds, so labs must not share a folder for them.
mkdir -p "$S/tmp"
db=(--no-defaults --user=root --datadir="$S/db" --tmpdir="$S/tmp")
[ -d "$S/db/mysql" ] || mariadb-install-db "${db[@]}" --skip-test-db >"$S/log/db-install.log" 2>&1
alive mariadbd mariadbd || setsid --fork mariadbd "${db[@]}" --socket="$S/run/db.sock" \
  --pid-file="$S/run/mariadbd.pid" --bind-address=127.0.0.1 --port=13306 --skip-name-resolve \
  --character-set-server=utf8mb4 --collation-server=utf8mb4_general_ci \
  --innodb-buffer-pool-size=128M --innodb-lock-wait-timeout=900 --innodb-flush-log-at-trx-commit=2 \
  </dev/null >"$S/log/db.log" 2>&1
sql() { mariadb --no-defaults -S "$S/run/db.sock" -e "$1"; }
await sql 'select 1'
sql "create user if not exists slurm@'127.0.0.1' identified by 'lab'"
sql "grant all on slurm_acct_db.* to slurm@'127.0.0.1'"

alive slurmdbd slurmdbd || slurmdbd
await sacctmgr -n show cluster
if [ -z "$(sacctmgr -nP show user carol)" ]; then
  { sacctmgr -i add cluster lab || true
    sacctmgr -i add qos high Priority=100 Preempt=normal
    sacctmgr -i add account rrg-ada_gpu Fairshare=22000
    sacctmgr -i add account def-ada_gpu Fairshare=1
    sacctmgr -i add account def-ada_cpu Fairshare=10
    sacctmgr -i add user alice Account=rrg-ada_gpu,def-ada_cpu DefaultAccount=rrg-ada_gpu QOS=normal,high
    sacctmgr -i add user bob Account=rrg-ada_gpu,def-ada_gpu DefaultAccount=def-ada_gpu QOS=normal,high
    sacctmgr -i add user carol Account=def-ada_cpu QOS=normal,high
  } >"$S/log/sacctmgr.log" 2>&1
fi
alive slurmctld slurmctld || slurmctld
for n in $NODES; do mkdir -p "$S/spool/$n"; alive "slurmd-$n" slurmd || slurmd -N "$n"; done
ready() { [ "$(sinfo -hN -t idle,mix,alloc -o '%N %t' | grep -v '\*' | sort -u | wc -l)" -ge 5 ]; }
await ready
echo "up: $S/in sinfo"
