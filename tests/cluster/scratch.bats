# The scratch and shared modes, and --chdir=/tmp. Files take the mount route here.

load common
load jobs

setup_file() {
    use_overlay
    use_mount_route
}

@test "a job and its steps work on each node's disk, and all files come home as the user's" {
    write old.txt old
    local job
    job=$(remote -p hpc -N2 <<'END'
[[ $PWD == "$SREGION_SCRATCH" && $(stat -c %m .) == /mnt && ! -e old.txt ]]
srun bash -ec '[[ $(pwd -P) == "$SREGION_SCRATCH" && $SREGION_REGION == westus2 ]]
    mkdir out; echo $SLURM_NODEID >out/rank$SLURM_NODEID; echo same >same; hostname >differs'
pause
END
    )
    wait_until is_paused "$job"
    [[ $(names) == old.txt ]]
    proceed "$job"
    finish "$job"
    mapfile -t nodes < <(job_nodes "$job")
    [[ $(names) == "differs differs.sregion-$job-${nodes[1]} old.txt out out/rank0 out/rank1 same" ]]
    has differs "${nodes[0]}"
    has "differs.sregion-$job-${nodes[1]}" "${nodes[1]}"
    grep -F "differs.sregion-$job-${nodes[1]}" "slurm-$job.out"
    [[ $(tail -n 1 "slurm-$job.out") =~ ^'sregion: sent home: 6 files, 42 bytes, '[0-9.]+' s'$ ]]
    [[ -z $(find . ! -user user1) ]]
    is_cleaned_up "$job"
}

@test "the submit directory stays within reach, and a step follows its script there" {
    write input 42
    finish "$(remote -p hpc <<'END'
cp "$SLURM_SUBMIT_DIR/input" copy
cd "$SLURM_SUBMIT_DIR"
srun cp input direct
END
    )"
    has copy 42
    has direct 42
}

@test "a file at home that the job never saw is not lost" {
    write result first
    local job
    job=$(remote -p hpc <<<'echo second >result')
    finish "$job"
    has result second
    has "result.sregion-$job-previous" first
    grep -F "result.sregion-$job-previous" "slurm-$job.out"
}

@test "srun alone and salloc have their files at home when srun returns" {
    run -0 as_user srun -p hpc -N2 bash -c 'echo $SLURM_NODEID >rank$SLURM_NODEID'
    [[ $(names) == 'rank0 rank1' && $output == *'sent home: 1 file, 2 bytes'* ]]
    as_user salloc -p hpc bash -ec 'srun sh -c "echo 1 >a; echo 1 >b"; test -e a
        srun sh -c "echo 2 >>a; rm b"; test ! -e b'
    has a 1 2
}

@test "--chdir=/tmp is a private scratch directory, for the submit directory" {
    local job
    job=$(remote --chdir=/tmp <<<'echo $PWD; echo a >a; echo b >/tmp/b; echo t >$TMPDIR/t; pause')
    wait_until is_paused "$job"
    on_node "$job" test ! -e /tmp/a
    proceed "$job"
    finish "$job"
    [[ $(names) == 'a b' && $(head -n 1 "slurm-$job.out") == /tmp ]]
    finish "$(remote --chdir=/tmp/deep/er --output=log <<<'echo $PWD >c')"
    has c /tmp/deep/er
    [[ -s log ]]
}

@test "a job submitted from /tmp sends its output to the user's home, and says so" {
    local job
    cd /tmp
    job=$(remote <<<'echo found >from-tmp')
    finish "$job"
    has /home/user1/from-tmp found
    grep 'the output goes to "/home/user1"' "/home/user1/slurm-$job.out"
}

@test "--stage-in brings files and trees, and only changed ones go back" {
    write data/a a
    write data/sub/b b
    write edited 1
    write ../outside o
    local before job
    before=$(stat -c '%i %z' data/a data/sub/b)
    job=$(remote -p hpc -N2 --stage-in=data,edited,../outside <<'END'
srun sh -c 'cat data/a data/sub/b outside | paste -sd,'
echo 2 >>edited
rm data/a
END
    )
    finish "$job"
    [[ $(grep -cx a,b,o "slurm-$job.out") == 2 ]]
    has edited 1 2
    [[ $(names) == 'data data/a data/sub data/sub/b edited' ]]
    [[ $(stat -c '%i %z' data/a data/sub/b) == "$before" ]]
}

@test "--stage-out narrows what goes home, but never Slurm's output" {
    local script='mkdir -p keep/deep junk; touch a.csv b.log junk/c.csv junk/d keep/deep/e; echo said'
    local job
    job=$(remote -p hpc --stage-out='*.csv,keep,typo' <<<"$script")
    finish "$job"
    [[ $(names) == 'a.csv junk junk/c.csv keep keep/deep keep/deep/e' ]]
    grep 'stage-out=typo matches nothing' "slurm-$job.out"
    enter_new_directory
    job=$(remote -p hpc --stage-out=none <<<"$script; srun -o step%t.txt echo step")
    finish "$job"
    [[ $(names) == step0.txt ]]
    has step0.txt step
    grep -x said "slurm-$job.out"
}

@test "options reach the nodes with --export=NONE" {
    finish "$(remote --export=NONE --workdir-mode=scratch -N2 --stage-out='r*' <<'END'
srun --export=NONE /bin/sh -c 'pwd >r$SLURM_NODEID; touch other'
END
    )"
    [[ $(names) == 'r0 r1' ]]
    grep '^/mnt/sregion/' r1
}

@test "a step runs in the directory that its script made, on every node" {
    local option
    for option in --workdir-mode={overlay,scratch} --chdir=/tmp/run --chdir=/var/tmp; do
        enter_new_directory
        finish "$(remote -N2 "$option" <<<'mkdir out; cd out; srun sh -c "touch rank\$SLURM_NODEID"')"
        [[ $(names) == 'out out/rank0 out/rank1' ]]
    done
}

@test "sbcast into /tmp reaches the job" {
    write tool 'echo broadcast'
    local job
    job=$(remote -N2 --workdir-mode=shared <<<'sbcast tool /tmp/tool$SLURM_JOB_ID; srun sh /tmp/tool$SLURM_JOB_ID')
    finish "$job"
    has "slurm-$job.out" broadcast broadcast
}
