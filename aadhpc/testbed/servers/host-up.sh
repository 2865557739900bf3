#!/bin/bash
# A throw-away host: this machine's files under a writable layer in memory, with systemd as its process 1.
# It has its own processes, mounts, network and devices, and of control groups only the empty CGROUP.
#   host-up.sh CGROUP SCRATCH HOME     as root; HOME appears as /home/admin, and every changed file under /changes
# It runs in the foreground. Killing it ends everything inside.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cgroup=$1 scratch=$2 home=$3
if [ $$ != 1 ]; then
    echo $$ >"$cgroup/cgroup.procs"
    exec unshare --mount --pid --net --uts --ipc --cgroup --fork --kill-child "$0" "$@"
fi

mount -t tmpfs tmpfs "$scratch"
cd "$scratch"
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
cd root
mkdir -p changes home/admin old
mount --bind ../upper changes
mount --bind "$home" home/admin

# The kernel's settings are this machine's, so they are read-only.
mount -t proc proc proc
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup

# None of the distribution's units is left to start, nor anything that this machine keeps for a Slurm of its own.
for folder in dev run srv etc/slurm etc/systemd/system usr/lib/systemd/system usr/lib/systemd/system-generators \
    lib/systemd/system lib/systemd/system-generators; do
    mkdir -p $folder
    mount -t tmpfs -o mode=755 tmpfs $folder
done
for folder in tmp var/tmp dev/shm; do
    mkdir -p $folder
    mount -t tmpfs tmpfs $folder
done
for device in null zero full random urandom; do cp -a /dev/$device dev; done
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

units=lib/systemd/system
cp /$units/systemd-journald{.service,.socket,-dev-log.socket} $units
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n' >etc/systemd/journald.conf
for target in sysinit basic timers network-online; do echo '[Unit]' >$units/$target.target; done
printf '[Unit]\nWants=systemd-journald.service\n' >$units/multi-user.target
printf '[Service]\nExecStart=/usr/sbin/slurmctld -D\n' >$units/slurmctld.service
od -An -N16 -tx1 /dev/urandom | tr -d ' ' >etc/machine-id

# 127.0.0.2: getaddrinfo(AI_ADDRCONFIG) fails when 127.0.0.1 is the only address.
ip link set lo up
ip addr add 127.0.0.2/8 dev lo
pivot_root . old
umount --lazy /old
exec env -i container=aadhpc-test /usr/bin/setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog \
    /lib/systemd/systemd --unit=multi-user.target
