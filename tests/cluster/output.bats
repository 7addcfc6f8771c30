# Slurm's output files, and the order in which things reach home.

load common
load jobs

setup_file() {
    use_overlay
    use_stream_route
    keep_idle_nodes
}

@test "the output follows a running job home, in every mode" {
    local option job
    for option in --workdir-mode={cached,overlay,scratch,shared} --chdir=/tmp; do
        job=$(remote "$option" <<<'echo one; pause; echo two >&2; pause')
        wait_until has "slurm-$job.out" one
        proceed "$job"
        wait_until has "slurm-$job.out" one two
        proceed "$job"
        finish "$job"
        [[ $(grep -vc 'sent home' "slurm-$job.out") == 2 ]]
    done
}

@test "-o and -e take relative paths, absolute paths and paths under /tmp" {
    local mode away
    for mode in cached overlay scratch shared; do
        enter_new_directory
        away=$PWD
        enter_new_directory
        as_user mkdir logs
        finish "$(remote --workdir-mode=$mode -o logs/o -e "$away/e" <<<'echo out; echo err >&2')"
        finish "$(remote --workdir-mode=$mode -o "$PWD/o" -e /tmp/e <<<'echo out; echo err >&2')"
        finish "$(remote --workdir-mode=$mode -o /tmp/t -e logs/e <<<'echo out; echo err >&2')"
        [[ $(names) == 'e logs logs/e logs/o o t' ]]
        [[ $(grep -hv 'sent home' logs/o o t | xargs) == 'out out out' ]]
        [[ $(cat "$away/e" e logs/e | xargs) == 'err err err' ]]
    done
}

@test "an output file is appended to or begun anew, as --open-mode says" {
    local mode path
    for mode in overlay scratch; do
        for path in log "$PWD/log" /tmp/log; do
            write log earlier
            finish "$(remote --workdir-mode=$mode -o "$path" --open-mode=append <<<'echo added')"
            [[ $(grep -v 'sent home' log | xargs) == 'earlier added' ]]
            finish "$(remote --workdir-mode=$mode -o "$path" <<<'echo anew')"
            [[ $(grep -v 'sent home' log | xargs) == anew && $(names) == log ]]
        done
    done
}

@test "srun's own output files come home" {
    as_user srun --region=westus2 -n2 -o 'relative%t' -e '/tmp/in-tmp%t' sh -c 'echo out; echo err >&2'
    as_user srun -p hpc -o 'scratch%t' echo out
    [[ $(grep -hv 'sent home' relative0 relative1 scratch0 | xargs) == 'out out out' ]]
    [[ $(grep -hv 'sent home' in-tmp0 in-tmp1 | xargs) == 'err err' ]]
}

@test "a job that cuts its own output short loses nothing that it writes later" {
    local job
    job=$(remote <<<'echo first; pause; echo a much longer second line >/dev/stdout')
    wait_until has "slurm-$job.out" first
    proceed "$job"
    finish "$job"
    grep -x 'a much longer second line' "slurm-$job.out"
}

@test "a marker arrives last, and no file is ever seen in part" {
    local job
    job=$(remote -p hpc -N2 <<'END'
echo 0 >.exitcode
srun sh -c 'head -c 100M /dev/zero >big$SLURM_NODEID; mkdir d$SLURM_NODEID; cd d$SLURM_NODEID; touch $(seq 500)'
pause
echo last words
END
    )
    proceed "$job"
    local deadline=$((SECONDS + 120))
    until [[ -e .exitcode ]] || ((SECONDS > deadline)); do
        [[ -z $(find . -maxdepth 1 -name 'big?' ! -size 104857600c 2>/dev/null) ]]
    done
    [[ -e big0 && -e big1 && $(find d0 d1 -type f | wc -l) == 1000 ]]
    grep 'last words' "slurm-$job.out"
    finish "$job"
    rm big0 big1
}

@test "a dependent job sees its predecessor's files, and may change them" {
    local first second third
    first=$(remote -p hpc -N2 <<<'srun sh -c "echo \$SLURM_NODEID >part\$SLURM_NODEID"')
    second=$(remote --dependency="afterok:$first" <<<'cat part0 part1 >all')
    third=$(remote --dependency="afterok:$second" <<<'echo 2 >>all')
    finish "$third"
    has all 0 1 2
    [[ $(names) == 'all part0 part1' ]]
}

@test "--stage-out-interval sends checkpoints that outlive the VM, but none that is half written" {
    write checkpoint 0
    local job
    job=$(remote --no-requeue --stage-out-interval=1s <<'END'
echo 1 >checkpoint; echo 1 >older
pause
echo 2 >checkpoint; rm older
pause
exec 3>checkpoint; echo half >&3; echo sign >sign
pause
END
    )
    wait_until has checkpoint 1
    wait_until has older 1
    proceed "$job"
    wait_until has checkpoint 2
    wait_until test ! -e older
    proceed "$job"
    wait_until has sign sign
    azsim request DELETE "Microsoft.Compute/virtualMachines/$(job_nodes "$job")"
    wait_until cloud_is "all(.vms[]; .name != \"$(job_nodes "$job")\")"
    has checkpoint 2
    [[ $(names) == 'checkpoint sign' ]]
}

@test "the interval also holds on a node whose steps are each shorter than it" {
    remote -p hpc -N2 --stage-out-interval=4s <<'END'
while true; do srun sh -c 'echo saved >>rank$SLURM_NODEID; sleep 1'; done
END
    wait_until grep saved rank1
}

@test "a step's output file begins anew under --stage-out too" {
    write step0 earlier
    finish "$(remote --stage-out=none <<<'srun -o step%t echo anew')"
    has step0 anew
}
