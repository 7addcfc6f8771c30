#!/usr/bin/env bats
# A FUSE daemon where Slurm tracks steps by cgroups. Those belong to a kernel, so this runs in a guest.
# sandbox: --home nfs4
# shellcheck disable=SC2016

load common
load jobs
load mounts

# slurmd no longer does this itself, and the health script is what runs before it.
mount_freezer_at_boot() {
    install -m 755 /dev/stdin /home/mount-freezer <<'END'
#!/bin/sh
mkdir -p /run/cgroup/freezer
mountpoint -q /run/cgroup/freezer || mount -t cgroup -o freezer cgroup /run/cgroup/freezer
END
    sed -i '/^\[node\]/a health_script = /home/mount-freezer' /etc/slurm/sregion.conf
}

setup_file() {
    sed -i 's|^ProctrackType=.*|ProctrackType=proctrack/cgroup|' /etc/slurm/slurm.conf
    echo CgroupMountpoint=/run/cgroup >>/etc/slurm/cgroup.conf
    if slurm_is_at_least 23.11; then
        mount_freezer_at_boot
    else
        echo CgroupAutomount=yes >>/etc/slurm/cgroup.conf
    fi
    serve_webdav /usr/share/common-licenses 8080
    printf '%s\n' '[mount data]' 'type = rclone' "source = $(webdav_source 8080)" \
        'timeout = 5m' | define_mounts
}

@test "a daemon outlives the cgroup of the step that started it" {
    write steps 'srun grep freezer /proc/self/cgroup' \
        'srun sh -c "grep freezer /proc/\$(pgrep -x rclone)/cgroup; wc -c <\$SREGION_MOUNTS/data/GPL-3"'
    as_user salloc --region=westus2 --mount=data sh -e steps >seen
    [[ $(sed -n 1p seen) == *:freezer:/slurm*/job_1/step_0 ]]
    [[ $(sed -n 2p seen) == *:freezer:/ ]]
    [[ $(sed -n 3p seen) == "$(wc -c </usr/share/common-licenses/GPL-3)" ]]
    wait_until -t 300 job_is_gone 1
    job_is 1 COMPLETED
    is_gone_everywhere 1
}
