# A conflict shows without a look at the job's output.

load common
load jobs

why_has() {
    as_user sregion why --json "$1" | jq --exit-status --arg text "$2" \
        '[.events[] | select(.text // "" | contains($text))] | length == 1'
}

@test "the Comment and why tell of conflicts, by either route, and of none where there is none" {
    local job clean region
    for region in westus2 southcentralus; do
        write "$region/a" old
        write "$region/b" old
        job=$(remote --region=$region --chdir="$PWD/$region" --comment=mine --workdir-mode=overlay \
            <<<'echo job >a; rm b; mkfifo pipe; pause')
        wait_until is_paused "$job"
        write "$region/a" home
        write "$region/b" home
        proceed "$job"
        finish "$job"
        [[ $(job_field "$job" Comment) == 'mine; sregion: conflict: "a" changed at home'*"a.sregion-$job-"*'has 1 more' ]]
        wait_until why_has "$job" 'conflict: "a" changed at home'
    done
    clean=$(remote --comment=mine --workdir-mode=overlay <<<'echo job >"sregion: conflict: x"; mkfifo pipe')
    finish "$clean"
    [[ $(job_field "$clean" Comment) == mine ]]
}

@test "so they do of one on another node, and in an srun" {
    local job
    write state old
    job=$(remote --nodes=2 --workdir-mode=scratch <<<'srun sh -c "[ \$SLURM_NODEID = 0 ] || echo job >state"')
    finish "$job"
    [[ $(job_field "$job" Comment) == "sregion: conflict: "*"state.sregion-$job-previous\"" ]]
    wait_until why_has "$job" "state.sregion-$job-previous"

    job=$(as_user srun --region=westus2 --workdir-mode=scratch sh -c 'echo srun >state; echo $SLURM_JOB_ID')
    [[ $(job_field "$job" Comment) == "sregion: conflict: "*"state.sregion-$job-previous\"" ]]
    wait_until why_has "$job" "state.sregion-$job-previous"
}

@test "why tells of a cancelled job's conflict" {
    local job
    write state old
    job=$(remote --workdir-mode=scratch <<<'echo job >state; pause')
    wait_until is_paused "$job"
    scancel "$job"
    wait_until why_has "$job" "state.sregion-$job-previous"
}
