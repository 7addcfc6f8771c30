# The local disk: which one, how much of it, and for whose eyes.

load common
load jobs

setup_file() {
    use_overlay
    use_stream_route
    sed -i '/^scratch_roots/d; s|^\[node\]|&\nscratch_roots = /missing, /opt, /srv, /mnt|' /etc/slurm/sregion.conf
    sed -i 's/^idle_time = .*/idle_time = 10m/' /etc/slurm/sregion.conf
    testbed configure
    azsim set scratch_size=512M
    as_user srun --nodelist=htc-westus2-1 --chdir=/home true
}

NODE=htc-westus2-1

scratch_of() {
    as_user srun --nodelist=$NODE "$@" printenv SREGION_SCRATCH
}

@test "scratch is on the first root that is mounted and has the room" {
    [[ $(scratch_of) == /mnt/sregion/* ]]
    azsim exec $NODE mount -t tmpfs -o size=200M,mode=755 small /opt
    [[ $(scratch_of) == /opt/sregion/* ]]
    [[ $(scratch_of --tmp=130M) == /opt/sregion/* ]]
    [[ $(scratch_of --tmp=140M) == /mnt/sregion/* ]]
    azsim exec $NODE chmod 777 /opt
    [[ $(scratch_of) == /mnt/sregion/* ]]
    wait_until azsim exec $NODE umount /opt
}

@test "a size with no local disk uses the OS disk" {
    as_user srun --nodelist=htc-westus2-2 true
    wait_until azsim exec htc-westus2-2 umount /mnt
    [[ $(as_user srun --nodelist=htc-westus2-2 -p htc --workdir-mode=scratch pwd) == /var/lib/sregion-scratch/* ]]
}

@test "--tmp beyond the pool's disk is refused at submit, and beyond the node's fails the job" {
    run ! as_user sbatch --tmp=4G --wrap true
    [[ $output == *'--tmp=4096M is more than the 4032M of local disk'* ]]
    local job
    job=$(remote --nodelist=$NODE --tmp=1G <<<'touch ran')
    finish "$job" FAILED
    grep "$NODE has 448M of local disk left for jobs, and this job needs 1024M" "slurm-$job.out"
    [[ ! -e ran ]]
}

@test "TMPDIR and /tmp are the job's own, on the scratch disk, and gone afterwards" {
    local job
    job=$(remote --nodelist=$NODE <<<'echo secret | tee $TMPDIR/a /tmp/b $SREGION_SCRATCH/c d; chmod -R a+rX $TMPDIR; pause')
    wait_until is_paused "$job"
    [[ $(on_node "$job" grep -rlx secret /mnt /tmp /var/tmp --exclude-dir=logs --exclude='slurm-*' | grep -c "^/mnt/sregion/$job/") == 4 ]]
    run -0 runuser -l user2 -c "srun --nodelist=$NODE sh -c 'find /tmp -name b; cat /mnt/sregion/$job/tmp/a /mnt/sregion/$job/work/c; true'"
    [[ ${#lines[@]} == 2 && $(grep -c 'Permission denied' <<<"$output") == 2 ]]
    proceed "$job"
    finish "$job"
    [[ $(names) == d ]]
    is_cleaned_up "$job"
}

@test "a job that fills the disk fails and says so, and its neighbour and the node go on" {
    local neighbour job script
    neighbour=$(remote --nodelist=$NODE <<<'head -c 5M /dev/zero >/tmp/some; pause; echo fine >neighbour')
    wait_until is_paused "$neighbour"
    for script in 'cat /dev/zero >$TMPDIR/big || true' 'cat /dev/zero >/tmp/big || sleep inf' \
        'cat /dev/zero >/var/tmp/big || true'; do
        job=$(remote --nodelist=$NODE <<<"echo saved >result; $script")
        finish "$job" FAILED
        grep "the job has filled the local disk of $NODE" "slurm-$job.out"
        has result saved
    done
    proceed "$neighbour"
    finish "$neighbour"
    finish "$(remote --nodelist=$NODE --tmp=400M <<<'head -c 400M /dev/zero >/tmp/big')"
}

@test "a disk that is filled by a deleted file fails the job too" {
    local job
    job=$(remote --nodelist=$NODE <<<'exec 3>$TMPDIR/t; rm $TMPDIR/t; cat /dev/zero >&3 || sleep inf')
    finish "$job" FAILED
    grep 'the job has filled the local disk' "slurm-$job.out"
}
