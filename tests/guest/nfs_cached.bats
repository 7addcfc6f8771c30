#!/usr/bin/env bats
# The cached mode on a far NFS home with root_squash and mode 0700. One node has NFS 3, and the
# other NFS 4.1.
# sandbox: --home nfs3 --rtt 60
# shellcheck disable=SC2016

load nfs_cached

setup_file() {
    USER_ID=$(id -u user1)
    export USER_ID
    move_home_to_ext4
    # Shorter than the wait before a hold, so that a process that cannot be killed would show.
    echo UnkillableStepTimeout=35 >>/etc/slurm/local.conf
    make_software
    start_nodes "$ONE,$TWO"
    # The caches never expire, so that no test passes by being slow.
    cache_for_ever "$ONE"
    remount_with_nfs4 "$TWO"
    change_watched_software
}

make_software() {
    at_home "cd /home/user1; mkdir -p {watched,env}/site-packages/{pkg,gone}
        echo old | tee {watched,env}/site-packages/{pkg/{edited,held,replaced},gone/file}"
}

# The test of this comes late in the file, so that the minute passes while the others run.
change_watched_software() {
    local cache=/mnt/watcher-cache file=/home/user1/watched/site-packages/pkg/edited
    azsim exec "$TWO" install -d -o user1 $cache
    on_homefs "$TWO" watcher --cache $cache --cache-size 1000000 -- bash -ec '
        read -r word <$0; echo $word; exec 5<> <(:)
        while read -r word <$0; [[ $word == old ]]; do read -rt 1 -u 5 || true; done
        echo $word $EPOCHSECONDS' $file >"$BATS_FILE_TMPDIR/watched" 2>&1 &
    wait_until grep -q old "$BATS_FILE_TMPDIR/watched"
    azsim exec "$TWO" grep -rx old $cache
    echo new 1<>$file
    export CHANGED_AT=$EPOCHSECONDS
}

setup() {
    enter_new_directory
}

teardown() {
    [[ $BATS_TEST_COMPLETED ]] || show_logs
}

@test "files that are removed at once or while open leave nothing, and read-only ones arrive" {
    both start_shell
    run_on_both 'mkdir $HOSTNAME; cd $HOSTNAME
        for round in 1 2; do
            mkdir tree
            for name in 1 2 3; do echo $name >tree/$name; echo $name >>tree/log; done
            read -r _ <tree/3
            rm -r tree
        done
        mkdir tree; echo >tree/first
        exec 5>tree/open 6<tree/open
        echo one >&5; rm tree/open; echo two >&5
        [[ $(cat <&6) == one?two ]]
        exec 5>&- 6<&-
        rm -r tree
        umask 222; for name in 1 2 3; do echo $name >$name; done'
    both end_shell
    for node in "$ONE" "$TWO"; do
        [[ $(ls -A "$node") == $'1\n2\n3' && $(stat -c %U:%a "$node/3") == user1:444 ]]
        holds "$node/3" 3
    done
}

@test "a name that is removed at home can be claimed at once, by this job or by the next" {
    at_home "for node in $ONE $TWO; do
        mkdir -p \$node/{directory,later/lock}; : >\$node/file; ln -s nowhere \$node/link; done"
    both start_shell
    run_on_both 'cd $HOSTNAME; set -C
        claim() { mkdir directory && echo 1; true >file && echo 2; ln -s . link && echo 3; true; }
        [[ -z $(claim) && -d later/lock ]]'
    rm -r ./*/{directory,file,link}
    run_on_both '[[ $(claim) == 1?2?3 ]]'
    both end_shell
    rmdir ./*/later/lock
    both start_shell
    run_on_both 'mkdir $HOSTNAME/later/lock'
    both end_shell
}

# claims_after_flag PATH ROUNDS: a job looks at a lock until it has waited for the server so often,
# by when an answer serves long. Then the lock is removed, and a flag says so.
claims_after_flag() {
    at_home 'mkdir -p busy/lock flags; touch busy/lock/owner'
    start_shell "$TWO"
    run_on "$TWO" "path=$1 rounds=$2"'; [[ -d flags ]]; for ((waits = 0; waits < rounds;)); do
        began=${EPOCHREALTIME/./}; [[ -e $path ]]
        ((${EPOCHREALTIME/./} - began < 55000 || ++waits)); done'
    rm -r busy/lock
    at_home 'touch flags/free'
    run_on "$TWO" '[[ -e flags/free ]]; mkdir busy/lock'
    end_shell "$TWO"
}

@test "a job that keeps finding a lock can claim it as soon as a flag says that it is free" {
    claims_after_flag busy/lock 20
}

@test "a job that keeps looking inside a lock can claim it as soon as a flag says that it is free" {
    claims_after_flag busy/lock/owner 7
}

@test "locks protect a counter between the nodes, and a database from the head node too" {
    at_home 'echo 0 >counter; sqlite3 db "create table t(n); insert into t values (0)"'
    local add='printf "%s\n" ".timeout 200000" "update t set n = n + 1;"{,,} | sqlite3 -bail db'
    both start_shell
    run_on_both 'for round in 1 2 3 4; do
        { flock 9; read -r count <counter; echo $((count + 1)) >counter; } 9>>lock; done'
    both begin_on "$add"
    wait_until test db -nt counter
    at_home "$add"
    both await_shell
    both end_shell
    holds counter 8
    [[ $(sqlite3 db 'select n from t; pragma integrity_check') == $'9\nok' ]]
    has_no_litter
}

@test "appends from both nodes lose no line" {
    both start_shell
    run_on_both true
    run_on_both 'for line in {1..20}; do echo $HOSTNAME $line >>log; done'
    both end_shell
    for node in "$ONE" "$TWO"; do
        diff <(grep "$node" log) <(seq -f "$node %g" 20)
    done
}

@test "a flag shows after its data, and home follows files that are still open" {
    at_home "mkdir -p {$ONE,$TWO}/{data,flags}; touch {$ONE,$TWO}/{appended,edited}"
    both start_shell
    run_on_both 'cd $HOSTNAME; echo >data/first; echo >flags/first'
    for node in "$ONE" "$TWO"; do
        begin_on "$node" 'printf "%2000000s" >data/large; : >flags/done'
        POLL_SECONDS=0.05 wait_until test -e "$node/flags/done"
        [[ $(stat -c %s "$node/data/large") == 2000000 ]]
    done
    both await_shell
    run_on_both 'exec 5>data/new 6>>appended 7<>edited'
    for line in 1 2; do
        run_on_both "for fd in 5 6 7; do echo $line >&\$fd; done"
        for file in {"$ONE","$TWO"}/{data/new,appended,edited}; do
            # Left alone, NFS would keep the line on the node for 30 s.
            wait_until -t 20 grep -qx $line "$file"
        done
    done
    both end_shell
}

@test "two ranks make one file, write parts of the same pages, and read each other's" {
    local pipe=$BATS_TEST_TMPDIR/to rank=(/usr/bin/python3 -IS "$BATS_TEST_DIRNAME/mpi_rank.py")
    mkfifo "$pipe"{0,1}
    on_homefs "$ONE" rank --nodes 2 -- "${rank[@]}" 0 <"$pipe"0 >"$pipe"1 &
    on_homefs "$TWO" rank --nodes 2 -- "${rank[@]}" 1 >"$pipe"0 <"$pipe"1
    wait $!
    [[ $(tr -s cd <shared) == cdcdcdcdcd && $(stat -c %s shared) == 10000 ]]
}

@test "what is over quota is kept until there is room, unless the job removes it" {
    local write='echo >first; printf %300000s >large'
    for node in "$ONE" "$TWO"; do
        enter_new_directory
        set_quota $(($(du -sk /home/user1 | cut -f1) + 100))
        on_homefs "$node" removes -- bash -ec "$write; rm large first"
        run -75 on_homefs "$node" keeps -- bash -ec "$write; : >flag"
        [[ $output == *'large": Disk quota exceeded'* && ! -e flag ]]
        set_quota 0
        on_homefs "$node" keeps --recover --
        [[ $(ls -A) == $'first\nflag\nlarge' ]]
        cmp large <(printf %300000s '')
    done
}

@test "the rest of a closed file stays out of another's version, though NFS has the job's pages" {
    for node in "$ONE" "$TWO"; do
        enter_new_directory
        set_quota $(($(du -sk /home/user1 | cut -f1) + 100))
        start_shell "$node"
        run_on "$node" 'echo >first; exec 5>file; printf %8192s ours >&5; sync file
            printf %300000s >large; printf end >&5; exec 5>&-'
        printf %8192s theirs 1<>file
        set_quota 0
        end_shell "$node"
        cmp file <(printf %8192s theirs)
        [[ $(tr -d '\0' <file.sregion-1-node.partial) == end ]]
    done
}

# A job's start has NFS forget only the names that nothing on the node is using.
@test "the next job sees software that has just changed, also beside a job that is using it" {
    local site=/home/user1/env/site-packages user job
    local look="cd $site; echo \$(cat pkg/{edited,held,replaced} {new,gone}/file 2>/dev/null) *"
    # sees TEXT JOB...
    sees() {
        local job
        for job in "${@:2}"; do
            wait_until grep -q 'pkg$' "slurm-$job.out"
            grep -x "$1" "slurm-$job.out"
        done
    }
    job=$(submit_to "$ONE" <<<"$look")
    user=$(submit_to "$TWO" --mem=100 <<<"exec 5<>$site/pkg/held; $look; pause using")
    sees 'old old old old gone pkg' "$job" "$user"
    for node in "$ONE" "$TWO"; do azsim exec "$node" grep -rqx old /mnt/sregion/software; done
    wait_until job_is_gone "$job"
    at_home "cd $site; touch -r pkg/edited ~/time; mv gone new
        for file in pkg/{edited,held,temporary} new/file; do echo NEW 1<>\$file; done
        touch -r ~/time pkg/{edited,held}; mv pkg/temporary pkg/replaced"
    # Newer files would not be copied at all.
    wait_until eval "((EPOCHSECONDS > $EPOCHSECONDS + 2))"
    sees 'NEW NEW NEW NEW new pkg' "$(submit_to "$ONE" <<<"$look")" \
        "$(submit_to "$TWO" --mem=100 <<<"$look")"
    resume "$user"
}

@test "a running job sees a change to its software within a minute" {
    local word seen_at
    wait_until grep -q new "$BATS_FILE_TMPDIR/watched"
    read -r word seen_at < <(tail -n 1 "$BATS_FILE_TMPDIR/watched")
    [[ $word == new ]] && ((seen_at - CHANGED_AT <= 60))
}

@test "without the server a job waits and goes on; scancel drains no node and loses nothing" {
    # To search PATH, bash would first ask for the status of its directory.
    local script='[[ $(stat -f -c %T .) == fuse* ]]
        exec 5>$SLURM_JOB_ID; pause ready; echo kept >&5; exec 5>&-
        echo "last words"; exec /bin/mkdir made-$SLURM_JOB_ID'
    waiting=$(submit_to "$ONE" <<<"$script")
    cancelled=$(submit_to "$TWO" <<<"$script")
    paused_at "$waiting" ready
    paused_at "$cancelled" ready
    testbed stop-nfs
    scancel --batch --signal=USR1 "$waiting" "$cancelled"
    # The head node sees the processes of all VMs.
    wait_until pgrep --full "^/bin/mkdir made-$cancelled"
    scancel "$cancelled"
    wait_long is_held "$cancelled"
    wait_until job_is_gone "$cancelled"
    job_is "$waiting" RUNNING
    testbed start-nfs
    wait_long job_is_gone "$waiting"
    job_is "$waiting" COMPLETED
    for job in "$waiting" "$cancelled"; do
        wait_long holds "$job" kept
        wait_long grep -qx 'last words' "slurm-$job.out"
    done
    [[ -d made-$waiting ]]
    no_node_is_drained
    has_no_litter
}
