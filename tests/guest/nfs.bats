#!/usr/bin/env bats
# Whole jobs on a real NFS home with root_squash and mode 0700.
# sandbox: --home nfs3
# sandbox: --home nfs4
# Commands for the user's shell expand their own variables.
# shellcheck disable=SC2016

load nfs

setup_file() {
    use_overlay
    use_stream_route
    # One version has each route.
    if grep -q vers=3 /etc/slurm/sregion.conf; then use_mount_route; fi
    start_nodes "$ONE,$TWO"
    # A client as a login node would be.
    mount --mkdir -o "$(home_setting options)" "$(home_setting source)" /mnt/login
    cache_for_ever "$TWO"
}

setup() {
    enter_new_directory
}

teardown() {
    [[ $BATS_TEST_COMPLETED ]] || show_logs
    scancel --user=user1
}

@test "home is NFS, and root on a node can do nothing there" {
    at_home 'echo secret >file'
    [[ $(stat -c %a /home/user1) == 700 ]]
    run -0 azsim exec "$ONE" stat -f -c %T /home
    [[ $output == nfs ]]
    run -1 azsim exec "$ONE" cat "$PWD/file"
    [[ $output == *"Permission denied"* ]]
    mkdir -m 777 /home/open
    azsim exec "$ONE" touch /home/open/by-root
    [[ $(stat -c %U /home/open/by-root) == nobody ]]
}

@test "overlay reads its inputs, and every kind of change gets home" {
    at_home 'mkdir -p old/deep gone/deep again; ln -s input old-link
        for name in input changed moved deleted mode old/deep/f gone/deep/f again/f; do
            echo $name >$name
        done'
    job=$(submit_to "$ONE" <<'END'
[[ $(stat -f -c %T .) == overlayfs ]]
mkdir -p made/empty
cat input old-link gone/deep/f >made/copy
echo more >>changed
mv moved made/moved
mv old new
rm -r deleted gone again old-link
mkdir again
ln -s made/copy link
chmod 751 mode made
echo fixed >read-only
chmod 400 read-only
touch -d @1000000000 changed made/empty
echo end | dd of=sparse bs=1M seek=200 status=none
END
    )
    finish "$job"
    holds made/copy $'input\ninput\ngone/deep/f'
    holds changed $'changed\nmore'
    holds made/moved moved
    holds new/deep/f old/deep/f
    holds read-only fixed
    diff <(find . -mindepth 1 -user user1 -printf '%P\n' | LC_ALL=C sort) <(printf '%s\n' again \
        changed input link made{,/copy,/empty,/moved} mode new{,/deep,/deep/f} read-only \
        "slurm-$job.out" sparse)
    [[ $(readlink link) == made/copy ]]
    [[ $(stat -c %a mode made read-only) == $'751\n751\n400' ]]
    [[ $(stat -c %Y changed made/empty) == $'1000000000\n1000000000' ]]
    (($(stat -c %s sparse) == 200 * 1024 * 1024 + 4 && $(stat -c %b sparse) < 2048))
    [[ $(<"slurm-$job.out") == "sregion: "*" files, "* && $(wc -l <"slurm-$job.out") == 1 ]]
}

@test "scratch on two nodes gets its inputs, and both nodes' files get home" {
    at_home 'mkdir in; echo data >in/file; echo other >not-staged'
    job=$(submit_to "$ONE,$TWO" --workdir-mode=scratch --stage-in=in <<'END'
srun bash -ec '[[ ! -e not-staged ]]; mkdir out; cp in/file out/$SLURMD_NODENAME'
END
    )
    finish "$job"
    holds "out/$ONE" data
    holds "out/$TWO" data
    has_no_litter
}

@test "tail -f on another client follows a job in overlay and in shared mode" {
    for mode in overlay shared; do
        job=$(submit_to "$ONE" --workdir-mode=$mode <<<'stat -f -c %T . >type; pause 1; pause 2')
        paused_at "$job" 1
        setpriv --reuid=user1 --regid=user1 --clear-groups \
            tail -f "/mnt/login${PWD#/home}/slurm-$job.out" >"$BATS_TEST_TMPDIR/$mode" 3>&- &
        wait_until grep -qx 1 "$BATS_TEST_TMPDIR/$mode"
        resume "$job"
        # Left alone, NFS would keep the line on the node for 30 s.
        wait_until -t 20 grep -qx 2 "$BATS_TEST_TMPDIR/$mode"
        kill $!
        resume "$job"
        finish "$job"
        holds type "$([[ $mode == shared ]] && echo nfs || echo overlayfs)"
    done
}

@test "what changes at home meanwhile is kept, whatever the node has cached" {
    at_home 'mkdir dir; for name in edited replaced deleted dir/old; do echo old >$name; done'
    job=$(submit_to "$TWO" <<'END'
cat deleted dir/old
for name in edited replaced created; do echo job >$name; done
rm -r deleted dir
pause written
END
    )
    paused_at "$job" written
    at_home 'for name in edited new created deleted dir/new; do echo home >$name; done
        mv new replaced'
    resume "$job"
    finish "$job"
    for name in edited replaced created; do
        holds $name home
        holds "$name.sregion-$job-$TWO" job
        grep "\"$name\" changed at home" "slurm-$job.out"
    done
    holds deleted home
    [[ $(ls -A dir) == new ]]
    has_no_litter
}

@test "array tasks on two nodes append to one file, and may use a FIFO" {
    at_home 'echo first >old'
    cat >"$BATS_TEST_TMPDIR/script" <<'END'
mkfifo pipe$SLURM_JOB_ID
seq -f "$SLURM_JOB_ID %g" 500 >pipe$SLURM_JOB_ID &
timeout 60 tee -a old <pipe$SLURM_JOB_ID >>new
rm pipe$SLURM_JOB_ID
pause "task $SLURM_JOB_ID"
END
    one=$(submit_to "$ONE" --array=1-2 <"$BATS_TEST_TMPDIR/script")
    two=$(submit_to "$TWO" --array=1-2 <"$BATS_TEST_TMPDIR/script")
    for log in slurm-{"$one","$two"}_{1,2}.out; do
        wait_until grep -q ^task "$log"
    done
    scancel --batch --signal=USR1 "$one" "$two"
    wait_until job_is_gone "$one,$two"
    [[ $(job_field "$one,$two" State | uniq -c | xargs) == "4 COMPLETED" ]]
    expected=$(awk '/^task/ { for (i = 1; i <= 500; i++) print $2, i }' slurm-*.out | sort)
    diff <(sort new) - <<<"$expected"
    diff <(tail -n +2 old | sort) - <<<"$expected"
    [[ $(head -n 1 old) == first && $(echo old* new*) == "old new" ]]
    has_no_litter
}

@test "a checkpoint from before the job goes home at intervals, and stays usable in the job" {
    at_home 'mkdir state; for name in rewritten state/renamed open; do echo 0 >$name; done'
    job=$(submit_to "$ONE" --stage-out-interval=1s <<'END'
exec 5<open
trap 'resumed=yes' USR1
for round in 1 2 3; do
    resumed=
    echo $round >rewritten
    echo $round >open
    echo $round >state/next
    mv state/next state/renamed
    echo "round $round"
    until [[ $resumed ]]; do
        for name in rewritten state/renamed open; do
            read -r value <$name
            ((value == round))
        done
        nap 0.02
    done
done
END
    )
    for round in 1 2 3; do
        paused_at "$job" "round $round"
        for name in rewritten state/renamed open; do
            wait_until holds $name $round
        done
        resume "$job"
    done
    finish "$job"
    [[ $(echo ./* state/*) == "./open ./rewritten ./slurm-$job.out ./state state/renamed" ]]
    wait_until has_no_litter
}

@test "a running job comes to see a file that is replaced or made at home" {
    at_home 'echo old >replaced; mkdir old'
    job=$(submit_to "$ONE" <<'END'
[[ $(<replaced) == old && ! -e made ]]
mkdir new
numbers=$(stat -c %d:%i old new)
pause looked
until ls >/dev/null && [[ $(cat replaced made) == $'new\nnew' ]]; do sleep 1; done
[[ $(stat -c %d:%i old new) == "$numbers" ]]
END
    )
    paused_at "$job" looked
    at_home 'echo new >next; mv next replaced; echo new >made'
    resume "$job"
    finish "$job"
}

@test "a dependent job sees its predecessor's files, on a node that has looked before" {
    for mode in overlay shared; do
        at_home "mkdir -p $mode/sub; cd $mode/sub; echo old | tee changed deleted"
        look=$(submit_to "$TWO" --workdir-mode=shared <<END
cd $mode/sub; cat changed deleted; [[ ! -e made ]]
END
        )
        write=$(submit_to "$ONE" --dependency="afterok:$look" <<END
cd $mode/sub; echo new | tee changed made; rm deleted
END
        )
        readers=()
        for node in "$ONE" "$TWO"; do
            readers+=("$(submit_to "$node" --dependency="afterok:$write" --workdir-mode=$mode <<END
cd $mode/sub; set -x; [[ \$(cat made changed) == \$'new\nnew' && ! -e deleted ]]
END
            )")
        done
        for job in "$look" "$write" "${readers[@]}"; do
            finish "$job"
        done
    done
}
