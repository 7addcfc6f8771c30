#!/usr/bin/env bats
# Which mounts a job has on each node, and what reaches home when its writes do not reach them.
# shellcheck disable=SC2016

load common
load jobs
load mounts

rclone_section() {
    printf '%s\n' "[mount $1]" 'type = rclone' "source = $(webdav_source 8080)" "${@:2}"
}

setup_file() {
    use_overlay
    sed -i '/^\[pool htc\]/a mounts = usual:ro, theirs' /etc/slurm/sregion.conf
    {
        bind_section data
        bind_section usual
        bind_section ours 'groups = user1'
        bind_section theirs 'groups = user2'
        rclone_section never 'timeout = 15s' 'options = vfs-write-back=1h'
        rclone_section soon
    } | define_mounts
    mkdir "$SHARES/store"
    serve_webdav "$SHARES/store" 8080
}

kill_daemon() {
    azsim exec "$2" kill -KILL "$(azsim exec "$2" pgrep --full "^rclone mount .*/sregion/$1/")"
}

@test "a failed upload keeps the markers from their names, also at intervals" {
    job=$(remote --mount=never --stage-out-interval=1s <<'END'
echo 42 >"$SREGION_MOUNTS/never/result"
mkdir task; echo 0 >task/.exitcode; echo plain >task/other
pause
touch task/later
pause
END
    )
    wait_until has task/other plain
    proceed "$job"
    # By now a whole pass has seen the marker.
    wait_until test -e task/later
    [[ ! -e task/.exitcode ]]
    proceed "$job"
    ended_with "$job" 75
    [[ ! -e task/.exitcode ]]
    has sregion-"$job"-*-withheld/task/.exitcode 0
    has sregion-"$job"-*-unsent/never/result 42
    grep "markers are in \"sregion-$job-.*-withheld\"" "slurm-$job.out"
    is_gone_everywhere "$job"
}

@test "a daemon's death on another node withholds the script's markers" {
    job=$(remote --nodes=2 --workdir-mode=shared --workdir-mode=scratch --mount=soon <<<'srun true; echo 0 >.exitcode; pause')
    wait_until is_paused "$job"
    kill_daemon "$job" "$(job_nodes "$job" | tail -n 1)"
    proceed "$job"
    ended_with "$job" 69
    [[ ! -e .exitcode ]]
    has sregion-"$job"-*-withheld/.exitcode 0
}

@test "a failed upload on another node withholds the markers of both" {
    job=$(remote --nodes=2 --workdir-mode=shared --workdir-mode=scratch --mount=never <<'END'
srun --nodes=1 --exclude="$SLURMD_NODENAME" sh -c 'echo 1 >"$SREGION_MOUNTS/never/far"; touch far.done'
echo 0 >.exitcode
END
    )
    ended_with "$job" 75
    [[ ! -e .exitcode && ! -e far.done ]]
    has sregion-"$job"-*-withheld/.exitcode 0
    ls sregion-"$job"-*-withheld/far.done
}

@test "a cancelled job's markers are withheld only where another node's uploads may fail" {
    for nodes in 2 1; do
        job=$(remote --nodes="$nodes" --workdir-mode=scratch --mount=soon <<<"touch $nodes.done; pause")
        wait_until is_paused "$job"
        scancel "$job"
        finish "$job" CANCELLED
    done
    [[ -e 1.done && ! -e 2.done ]]
    ls sregion-*-withheld/2.done
}

@test "markers keep their names when all nodes have uploaded, whatever the script's status" {
    job=$(remote --nodes=2 --workdir-mode=shared --workdir-mode=scratch --mount=soon <<'END'
srun sh -c 'echo ok >"$SREGION_MOUNTS/soon/$SLURM_NODEID"; touch $SLURM_NODEID.done'
echo 75 >.exitcode; exit 75
END
    )
    ended_with "$job" 75
    prints '.exitcode 0.done 1.done' names
}

@test "a file with holes is rescued as partial, and the epilog withholds the markers" {
    head -c 1M /dev/urandom >"$SHARES/store/old"
    job=$(remote --mount=never <<'END'
echo whole >"$SREGION_MOUNTS/never/old.partial"
echo 0 >.exitcode
exec 5>>"$SREGION_MOUNTS/never/old"; echo more >&5
: >/dev/shm/paused-$SLURM_JOB_ID
while :; do read -rt 1 <><(:) || true; done
END
    )
    wait_until is_paused "$job"
    kill_daemon "$job" "$(job_nodes "$job")"
    ended_with "$job" 69
    saved=sregion-$job-$(job_nodes "$job")-unsent/never
    [[ ! -e $saved/old && ! -e .exitcode ]]
    has "$saved/old.partial" whole
    prints more tail -c 5 "$saved/old.2.partial"
    grep '"old" .* is saved as "old.2.partial"' "slurm-$job.out"
}

@test "a node has the job's mounts, whatever its first step asks for" {
    job=$(remote --nodes=2 --workdir-mode=shared --mount=data:ro <<'END'
srun --nodes=1 --exclude="$SLURMD_NODENAME" --mount=data \
    sh -c 'touch "$SREGION_MOUNTS/data/new" 2>&1 | grep -o Read-only' >seen
END
    )
    finish "$job"
    has seen Read-only
    job=$(remote --nodes=2 --workdir-mode=shared <<<'srun -N1 --exclude="$SLURMD_NODENAME" --mount=data touch ran || true')
    finish "$job"
    grep 'a step cannot have --mount=data' "slurm-$job.out"
    [[ ! -e ran ]]
}

@test "a step from a login shell finds the job's mounts on a node that it reaches first" {
    job=$(remote --nodes=2 --workdir-mode=shared --mount=data <<<pause)
    wait_until is_paused "$job"
    prints data as_user srun --jobid="$job" --overlap --nodes=1 --ntasks=1 \
        --nodelist="$(job_nodes "$job" | tail -n 1)" sh -c 'cat "$SREGION_MOUNTS/data/name"'
    proceed "$job"
    finish "$job"
}

@test "a pool's defaults come unasked, without those that the user may not have" {
    job=$(remote --nodes=2 --workdir-mode=shared <<'END'
srun sh -c 'echo $(ls "$SREGION_MOUNTS") $(touch "$SREGION_MOUNTS/usual/new" 2>&1 | grep -o Read-only)' >seen
END
    )
    finish "$job"
    has seen 'usual Read-only' 'usual Read-only'
}

@test "groups count on a node that cannot look the user up" {
    node=htc-westus2-1
    as_user srun --nodelist="$node" true
    azsim exec "$node" sh -ec 'grep -v ^user1: /etc/passwd >/run/passwd; mount --bind /run/passwd /etc/passwd'
    run as_user srun --quiet --nodelist="$node" --mount=ours sh -c 'echo $(ls "$SREGION_MOUNTS")'
    azsim exec "$node" umount /etc/passwd
    [[ $output == 'ours usual' ]]
}
