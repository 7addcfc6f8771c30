#!/usr/bin/env bats
# A FUSE daemon where Slurm tracks steps by cgroups. Those belong to a kernel, so this runs in a guest.
# sandbox: --home nfs4
# shellcheck disable=SC2016

load ../cluster/common
load ../cluster/jobs
load ../cluster/mounts
load guest

setup_file() {
    track_steps_by_cgroups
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
