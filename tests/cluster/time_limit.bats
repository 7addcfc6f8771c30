# The time that output takes to get home is not the job's.

load common
load jobs

setup_file() {
    set_key node deliver_retry 5m
}

steps_of() {
    squeue --noheader --steps --jobs="$1" --format=%i | sed 's/.*[.]//' | grep -v -x batch | xargs
}

@test "a script that ends in time is not stopped while it delivers, but all else is" {
    local script='mkdir -p out; echo saved >"out/state-$SLURM_JOB_ID"; pause' job one two late strays next step lone
    as_user mkdir -m 755 out
    one=$(remote --time=10 --mem=100 --workdir-mode=overlay <<<"$script")
    two=$(remote --time=10 --mem=100 --nodes=2 --array=1 --workdir-mode=scratch <<'END'
srun sh -c '[ $SLURM_NODEID = 0 ] || { mkdir out; echo saved >out/state-$SLURM_JOB_ID; }'
pause
END
    )
    late=$(remote --time=10 --mem=100 --workdir-mode=overlay <<<"$script")
    next=$(remote --dependency="afterok:$one,aftercorr:$two" --array=1 --mem=100 \
        <<<"cat out/state-$one out/state-$two")
    as_user srun --region=eastus --time=10 --workdir-mode=overlay --job-name=lone \
        sh -c 'touch out/lone /dev/shm/paused-$SLURM_JOB_ID; while [ -e /dev/shm/paused-$SLURM_JOB_ID ]; do sleep 0.1; done' 3>&- &
    step=$!
    wait_until eval '[[ $(squeue --noheader --name=lone --format=%i) ]]'
    lone=$(squeue --noheader --name=lone --format=%i)
    for job in "$one" "$two" "$late" "$lone"; do
        wait_until is_paused "$job"
    done
    as_user srun --jobid="$one" --overlap --job-name=sregion-collect sleep inf 3>&- &
    strays=$!
    wait_until prints 0 steps_of "$one"

    chown root out
    # Each script ends as soon as its end is set. The job that overruns gets the latest.
    local limits=()
    for job in "$one" "$two" "$lone"; do
        scontrol update job="$job" endtime=now+15
        limits[job]=$(job_field "$job" TimeLimit)
        proceed "$job"
    done
    scontrol update job="$late" endtime=now+15
    wait_until job_is "$late" COMPLETING
    wait_until prints '' steps_of "$one"
    wait "$strays" || true
    job_is "$one" RUNNING
    # The step that collects from the second node is still the first of its kind.
    prints 1 steps_of "$two"

    chown user1 out
    finish "$late" TIMEOUT
    wait "$step"
    for job in "$one" "$two" "$lone"; do
        finish "$job"
        [[ $(job_field "$job" TimeLimit) == "${limits[job]}" ]]
    done
    finish "$next"
    [[ $(grep -c '^saved$' "slurm-${next}_1.out") == 2 && -e out/lone ]]
}
