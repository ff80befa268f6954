#!/bin/busybox sh
# A guest's first process. tracefs stays unmounted, as on many hosts.
/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp PMUTRACE_GUEST=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /tmp
# Emulated CPUs take turns, so an overflow can look slow, and the kernel would then throttle sampling.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
ip link set lo up
cd /tmp || exit
# The pipe keeps programs from taking the console for a terminal.
{
    sh /job </dev/null 2>&1
    echo "guest exit status $?"
} | sed '/guest exit status/q'
poweroff -f
