#!/bin/bash
# Stops what up.sh started, by the process ids that it recorded. State stays; delete the folder to start afresh.
S=${SLURM_LAB:?name a folder for the state of the cluster, as an absolute path}
alive() { [ -s "$S/run/$1.pid" ] && grep -qa "$2" "/proc/$(cat "$S/run/$1.pid")/cmdline" 2>/dev/null; }
stop() {
  alive "$1" "$2" || return 0
  local p; p=$(cat "$S/run/$1.pid"); kill "$p"
  for _ in $(seq 300); do grep -qa "$2" "/proc/$p/cmdline" 2>/dev/null || break; sleep 0.1; done
  grep -qa "$2" "/proc/$p/cmdline" 2>/dev/null && kill -9 "$p"
  rm -f "$S/run/$1.pid"
}
if alive slurmctld slurmctld; then
  "$S/in" squeue -h -o %F | sort -u | xargs -r "$S/in" scancel
  for _ in $(seq 50); do [ -z "$("$S/in" squeue -h)" ] && break; sleep 0.2; done
fi
for n in v1 v2 a1 h1 c1; do stop "slurmd-$n" slurmd; done
for daemon in sshd slurmctld slurmdbd mariadbd munged; do stop $daemon $daemon; done
stop ns sleep
echo down
