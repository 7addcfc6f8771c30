#!/usr/bin/env bats
# Whole jobs with bind mounts: who sees them, where, and for how long.
# shellcheck disable=SC2016

load common
load jobs
load mounts

setup_file() {
    use_overlay
    {
        for i in {1..12}; do bind_section "set$i"; done
        bind_section guarded 'read_only = yes'
        bind_section fixed 'path = /data/sets/fixed'
        bind_section top 'path = /top'
        bind_section deep 'path = /usr/share/deep'
        bind_section risky 'path = /home/user2/risky'
        bind_section linked 'path = /var/run/linked'
        bind_section theirs 'groups = user2'
        printf '%s\n' '[mount absent]' 'type = bind' 'source = /srv/home/shares/absent'
        printf '%s\n' '[mount partial]' 'type = bind' 'source = /opt/partial'
    } | define_mounts
    # The shortest time limit is a minute, so this one runs beside the other tests.
    cd /home/user2 || return
    as_user -u user2 sbatch --parsable --time=1 --region=southcentralus --mount=theirs \
        --wrap 'cat "$SREGION_MOUNTS/theirs/name" >seen; sleep inf' >job
}

@test "twelve mounts are there in all steps on all nodes, and gone afterwards" {
    job=$(remote --nodes=2 --workdir-mode=shared --mount="$(echo set{1..12} | tr ' ' ,)" <<'END'
cat "$SREGION_MOUNTS"/*/name | wc -l >script
srun sh -c 'cat "$SREGION_MOUNTS"/*/name | wc -l' >first
srun --export=NONE /bin/sh -c 'cat "$SREGION_MOUNTS"/*/name | wc -l' >second
srun sh -c 'echo ok >"$SREGION_MOUNTS/set1/from-$SLURM_NODEID"'
END
    )
    finish "$job"
    has script 12
    has first 12 12
    has second 12 12
    has "$SHARES/set1/from-1" ok
    prints 12 grep -c "job $job: .*: mounted" <(mount_log "$job")
    is_gone_everywhere "$job"
    has "$SHARES/set12/name" set12
}

@test "read-only holds, by the user's wish or the admin's, also at a fixed path" {
    job=$(remote --mount=set1:ro,guarded,fixed:ro <<'END'
for place in "$SREGION_MOUNTS"/{set1,guarded,fixed} /data/sets/fixed; do
    cat "$place/name"
    touch "$place/new" 2>&1 | grep -o 'Read-only'
    findmnt --noheadings --output VFS-OPTIONS "$place" | grep -o nosuid,nodev
done | paste - - - >seen
END
    )
    finish "$job"
    has seen {set1,guarded,fixed,fixed}$'\tRead-only\tnosuid,nodev'
}

@test "neither the node nor another job sees a job's mounts" {
    job=$(remote --mount=fixed <<<'echo "$SREGION_MOUNTS" >/dev/shm/place; pause')
    wait_until is_paused "$job"
    place=$(on_node "$job" cat /dev/shm/place)
    run -0 on_node "$job" find "$place" /data/sets/fixed -mindepth 1
    [[ -z $output ]]
    run -0 as_user srun --quiet --nodelist="$(job_nodes "$job")" \
        sh -c "find $place /data/sets/fixed \$SREGION_MOUNTS -mindepth 1"
    [[ -z $output ]]
    proceed "$job"
    finish "$job"
}

@test "a container sees them" {
    job=$(remote --mount=set2,fixed <<'END'
bwrap --unshare-user --ro-bind / / sh -c 'cat "$SREGION_MOUNTS/set2/name" /data/sets/fixed/name' >whole
bwrap --unshare-user --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
    --bind "$SREGION_MOUNTS" /in /usr/bin/cp /in/set2/name /in/set2/copy
END
    )
    finish "$job"
    has whole set2 fixed
    has "$SHARES/set2/copy" set2
}

@test "fixed paths work on a read-only root, also in a container" {
    node=htc-eastus-1
    as_user srun --nodelist="$node" true
    azsim exec "$node" sh -ec 'mount --bind /var/lib /var/lib; mount --bind /var/spool /var/spool
        mount -o remount,bind,ro /'
    job=$(submit --nodelist="$node" --mount=deep,top,fixed <<'END'
set -e
cat /usr/share/deep/name /top/name /data/sets/fixed/name >script
srun bwrap --unshare-user --ro-bind / / cat /top/name /usr/share/deep/name >step
touch /etc/new 2>&1 | grep -o Read-only >root
echo private >/tmp/mine
END
    )
    finish "$job"
    has script deep top fixed
    has step top deep
    has root Read-only
    run ! azsim exec "$node" ls -d /top
    run ! azsim exec "$node" ls /tmp/mine
    is_gone_everywhere "$job"
}

@test "a fixed path in a user's directory, or through a link, is refused" {
    job=$(remote --mount=linked <<<'touch ran')
    ended_with "$job" 69
    has_event "$job" mount-failed '"/var/run" is a link'
    job=$(remote --mount=risky <<<'touch ran')
    ended_with "$job" 69
    grep '"/home/user2" is not root.s alone' "slurm-$job.out"
    [[ ! -e /home/user2/risky && ! -e ran ]]
}

@test "a mount that fails ends the job with the cause, and undoes the earlier ones" {
    job=$(remote --mount=set1,absent,set2 <<<'touch ran')
    ended_with "$job" 69
    grep 'cannot mount "absent" on htc-westus2-.: no such share' "slurm-$job.out"
    job_field "$job" Comment | grep 'no such share'
    has_event "$job" mount-failed absent
    mount_log "$job" | grep "job $job: set1: unmounted"
    [[ ! -e ran ]]
    is_gone_everywhere "$job"
    has "$SHARES/set1/name" set1
}

@test "a failure on another node ends the job, though the script would go on" {
    azsim exec htc-westus2-1 mkdir /opt/partial
    job=$(remote --nodelist='htc-westus2-[1-2]' --mount=partial <<<'srun true || true; pause')
    ended_with "$job" 69
    job_field "$job" Comment | grep 'cannot mount "partial" on htc-westus2-2'
}

@test "they are gone after a cancel, and made anew after a requeue" {
    job=$(remote --requeue --mount=set3 <<<'cat "$SREGION_MOUNTS/set3/name" >>seen; pause')
    wait_until is_paused "$job"
    scontrol requeue "$job"
    wait_until job_is "$job" PENDING
    # slurmd refuses a new run in the second in which it revoked the old one.
    scontrol update "job=$job" StartTime=now+3
    wait_until -t 150 on_node "$job" grep "job $job.1: set3: mounted" /var/log/sregion-mounts.log
    scancel "$job"
    finish "$job" CANCELLED
    is_gone_everywhere "$job"
    has "$SHARES/set3/name" set3
}

@test "a step gets no mount that its job lacks, or that its user may not have" {
    job=$(remote --nodes=2 --workdir-mode=shared --mount=set1 <<'END'
srun --nodes=1 --nodelist="$SLURMD_NODENAME" --mount=set2 touch ran || true
srun --nodes=1 --nodelist="$SLURMD_NODENAME" --mount=set1:ro touch ran || true
srun --nodes=1 --exclude="$SLURMD_NODENAME" --mount=theirs touch ran || true
END
    )
    finish "$job"
    grep 'a step cannot have --mount=set2: .* are: set1;' "slurm-$job.out"
    grep 'a step cannot have --mount=set1:ro' "slurm-$job.out"
    grep 'a step cannot have --mount=theirs' "slurm-$job.out"
    # slurmctld takes the submitter's word for the groups, so the node checks what it noted.
    job=$(remote --hold --mount=set1 <<<'touch ran')
    scontrol update "job=$job" AdminComment=sregion:mounts=theirs
    scontrol release "$job"
    ended_with "$job" 69
    job_field "$job" Comment | grep 'mount "theirs" is only for members of group user2'
    [[ ! -e ran ]]
}

@test "a user's step that claims to be the last is an ordinary one, and ends nothing" {
    job=$(remote --nodes=2 --workdir-mode=shared --workdir-mode=scratch --mount=set4 <<'END'
echo private >/tmp/mine
touch early
export SLURM_SREGION_COLLECT=1
srun --nodes=1 --nodelist="$SLURMD_NODENAME" cat /tmp/mine "$SREGION_MOUNTS/set4/name" >own
srun sh -c 'cat "$SREGION_MOUNTS/set4/name"' >before
srun /bin/true
srun sh -c 'cat "$SREGION_MOUNTS/set4/name"' >after
pause
END
    )
    wait_until is_paused "$job"
    [[ ! -e early ]]
    proceed "$job"
    finish "$job"
    has own private set4
    has before set4 set4
    has after set4 set4
}

@test "they are gone after the time limit" {
    job=$(cat /home/user2/job)
    wait_until -t 150 job_is_gone "$job"
    job_is "$job" TIMEOUT
    has /home/user2/seen theirs
    is_gone_everywhere "$job"
}
