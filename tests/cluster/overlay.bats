# The overlay mode.

load common
load jobs

setup_file() {
    use_overlay
    use_stream_route
}

describe() {
    find "$1" -mindepth 1 ! -name 'slurm-*.out' \( -type f -printf '%P %m %s %T@\n' \
        -o -printf '%P %y %m %l\n' \) | LC_ALL=C sort
    (cd "$1" && find . -type f ! -name 'slurm-*.out' -exec md5sum {} + | LC_ALL=C sort -k2)
}

@test "the job sees its usual directory, writes to local disk, and its steps see the same" {
    write input 42
    local job
    job=$(remote <<'END'
[[ $PWD == "$SLURM_SUBMIT_DIR" && $(stat -fc %T .) == overlayfs ]]
mkdir new && cd new
cp ../input copy
srun sh -c 'cat copy >by-step'
[[ $(cat by-step) == 42 ]]
pause
END
    )
    wait_until is_paused "$job"
    [[ $(names) == input ]]
    proceed "$job"
    finish "$job"
    has new/by-step 42
    is_cleaned_up "$job"
}

@test "every kind of change ends up as if the job had run at home" {
    local name
    for name in changed renamed deleted moded dir/a dir/sub/b gone/a swap1/a swap2/b redo/old tofile/a todir; do
        write "remote/$name" "$name"
    done
    as_user cp -a remote direct
    write change.sh 'set -e; echo new >new; echo more >>changed; mv renamed renamed2; rm deleted' \
        'chmod 750 moded; perl -e "rename(q(dir), q(dir2)) or die"; rm dir2/a; rm -r gone' \
        'mv swap1 t; mv swap2 swap1; mv t swap2; rm -r redo; mkdir redo; echo x >redo/new' \
        'rm -r tofile todir; echo f >tofile; mkdir -m 700 todir; ln -s new link; ln -s /no dangling' \
        'mkdir locked; echo x >locked/x; chmod 555 locked; echo x >"-odd name;$(printf "\n\377"), *"' \
        'find . -type f -newer ../change.sh ! -name "slurm-*" -exec touch -d "2001-02-03 04:05:06.7" {} +' \
        'touch -d 2002-01-01 todir'
    (cd direct && as_user bash ../change.sh)
    finish "$(cd remote && remote <<<'bash ../change.sh')"
    diff <(describe direct) <(describe remote)
    [[ $(stat -c %y remote/todir) == 2002-01-01* && -z $(find . ! -user user1) ]]
}

@test "a sparse file stays sparse" {
    finish "$(remote <<<'truncate -s 1G holes; echo middle >>holes; truncate -s 3G holes')"
    [[ $(stat -c %s holes) == $((3 << 30)) && $(du -k holes | cut -f1) -lt 1024 ]]
    [[ $(tail -c +$((1 + (1 << 30))) holes | head -c 6) == middle ]]
}

@test "a file changed on both sides keeps both versions, and the user is told" {
    write both base
    local job node
    job=$(remote <<<'echo job >both; echo job >created; pause')
    wait_until is_paused "$job"
    write both home
    write created home
    proceed "$job"
    finish "$job"
    node=$(job_nodes "$job")
    for name in both created; do
        has "$name" home
        has "$name.sregion-$job-$node" job
        grep "\"$name\" changed at home.*\"$name.sregion-$job-$node\"" "slurm-$job.out"
    done
}

@test "a delete spares what was made or changed at home meanwhile" {
    write edited old
    write dir/old old
    write redone/old old
    local job
    job=$(remote <<<'rm -r edited dir redone; mkdir redone; pause')
    wait_until is_paused "$job"
    write edited new
    write dir/new new
    write redone/new new
    proceed "$job"
    finish "$job"
    [[ $(names) == 'dir dir/new edited redone redone/new' ]]
    grep 'deleted "edited", but it changed at home' "slurm-$job.out"
}

@test "array tasks that append to one file lose no line and double none" {
    write existing header
    local job mode
    for mode in overlay scratch; do
        job=$(remote --array=1-12 --workdir-mode=$mode --output=$mode.log --open-mode=append <<END
echo $mode-\$SLURM_ARRAY_TASK_ID | tee -a existing
echo same >>$mode.same
mkdir -p results && srun sh -c 'echo \$SLURM_ARRAY_TASK_ID >>results/$mode'
mkfifo \$TMPDIR/fifo pipe; echo through >pipe & [[ \$(cat pipe) == through ]]; rm pipe
END
        )
        wait_until job_is_gone "$job"
        [[ $(job_field "$job" State | sort | uniq -c | xargs) == '12 COMPLETED' ]]
        diff <(seq 12) <(sort -n "results/$mode")
        diff <(seq 12) <(sed -n "s/^$mode-//p" existing | sort -n)
        diff <(seq 12) <(sed -n "s/^$mode-//p" $mode.log | sort -n)
        [[ $(grep -cx same $mode.same) == 12 ]]
    done
    [[ $(wc -l <existing) == 25 && $(head -n 1 existing) == header && $(names) != *sregion* ]]
}

@test "array tasks that each write one file anew keep every version" {
    local job
    job=$(remote --array=1-2 <<<'echo $SLURM_ARRAY_TASK_ID >whole; pause')
    wait_until is_paused "${job}_1"
    proceed "${job}_2"
    wait_until has whole 2
    proceed "${job}_1"
    wait_until job_is_gone "$job"
    has whole 2
    has whole.sregion-* 1
}

@test "--stage-in makes inputs local, and they do not go back" {
    write data/input early
    write ../elsewhere far
    local before job
    before=$(stat -c '%i %z' data/input)
    job=$(remote --stage-in=data,../elsewhere <<<'pause; cat data/input $SREGION_SCRATCH/elsewhere')
    wait_until is_paused "$job"
    [[ $(on_node "$job" cat "/mnt/sregion/$job/layers/upper/data/input") == early ]]
    proceed "$job"
    finish "$job"
    [[ $(head -n 2 "slurm-$job.out" | xargs) == 'early far' && $(stat -c '%i %z' data/input) == "$before" ]]
    grep 'sent home: 0 files' "slurm-$job.out"
}

@test "srun alone and salloc work in an overlay too" {
    write dir/a a
    run -0 as_user srun --region=westus2 sh -c 'stat -fc %T . >type; mv dir moved'
    has type overlayfs
    has moved/a a
    as_user salloc --region=westus2 bash -ec 'srun sh -c "echo 1 >type"; grep -qx 1 type
        srun sh -c "echo 2 >>type"'
    has type 1 2
    [[ $(names) == 'moved moved/a type' ]]
}

@test "where no overlay can be made, the pool's mode falls back with one line, and the job's fails" {
    local blocker node job
    write inner/keep keep
    blocker=$(remote --workdir-mode=shared <<<pause)
    wait_until is_paused "$blocker"
    node=$(job_nodes "$blocker")
    azsim exec "$node" mount -t tmpfs other "$PWD/inner"
    job=$(remote --nodelist="$node" <<<'stat -fc %T .')
    finish "$job"
    has "slurm-$job.out" \
        "sregion: no overlay for \"$PWD\": it would hide the mount at \"$PWD/inner\"; the job runs in shared mode" tmpfs
    job=$(remote --nodelist="$node" --workdir-mode=overlay <<<'touch ran')
    finish "$job" FAILED
    grep 'no overlay for .* it would hide the mount' "slurm-$job.out"
    [[ ! -e ran ]]
    azsim exec "$node" umount "$PWD/inner"
}

@test "a directory with a comma, a colon and a space in its name takes an overlay" {
    as_user mkdir 'a,b:c d\e'
    cd 'a,b:c d\e'
    finish "$(remote --output=/dev/null <<<'stat -fc %T . >type')"
    has type overlayfs
}

@test "a job that submits another is told when that one will see its files" {
    local job
    job=$(remote <<<'echo 1 >state; sbatch --parsable --dependency=afterany:$SLURM_JOB_ID --wrap "cp state seen" >next')
    finish "$job"
    grep 'a new job sees this job.s files only once this one has ended' "slurm-$job.out"
    finish "$(cat next)"
    has seen 1
}
