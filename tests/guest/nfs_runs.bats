#!/usr/bin/env bats
# Runs of small files on a far NFS home, whose clients do not hear of what the stream makes. One
# node has NFS 3, and the other NFS 4.1. No cache ever expires, so no test passes by being slow.
# sandbox: --home nfs3 --rtt 60
# shellcheck disable=SC2016

load nfs_cached

# As on most clusters, the host that the jobs log in to is an NFS client itself.
LOGIN_PORT=2222

setup_file() {
    USER_ID=$(id -u user1)
    export USER_ID
    start_nodes "$ONE,$TWO"
    cache_for_ever "$ONE"
    remount_with_nfs4 "$TWO"
    unshare --mount sh -c "mount -o vers=4.1,hard,actimeo=3600 10.0.0.4:/ /home &&
        /usr/sbin/sshd -p $LOGIN_PORT -o PidFile=none" 3>&-
    install "$BUILD/node/sregion-receive" /tmp
    # relay LOG SECONDS: copies the requests to the log, and passes them on so much later.
    install /dev/stdin /tmp/relay <<'END'
#!/usr/bin/python3 -IS
import os, sys, time
with open(sys.argv[1], "wb", 0) as log:
    while data := os.read(0, 1 << 20):
        log.write(data)
        time.sleep(float(sys.argv[2]))
        os.write(1, data)
END
    # take DIRECTORY: passes the replies on until in/ has files. Then it moves those to taken/ and
    # ends the login.
    install /dev/stdin /tmp/take <<'END'
#!/usr/bin/python3 -IS
import os, signal, sys
while data := os.read(0, 1 << 20):
    os.chdir(sys.argv[1])
    if names := [name for name in os.listdir("in") if name.isdigit()]:
        for name in names:
            os.rename(f"in/{name}", f"taken/{name}")
        os.killpg(0, signal.SIGKILL)
    os.write(1, data)
END
}

setup() {
    enter_new_directory
    REQUESTS=/tmp/${PWD##*/}
}

teardown() {
    [[ $BATS_TEST_COMPLETED ]] && return
    azsim exec "$ONE" sh -c "tail /mnt/${PWD##*/}-*/state/stream.errors"
    show_logs
}

# start_stream NODE SECONDS
start_stream() {
    start_shell "$1" --job "${1##*-}" --stream "ssh -p $LOGIN_PORT -o HostKeyAlias=10.0.0.4 10.0.0.4 \
        '/tmp/relay $REQUESTS.$1 $2 | /tmp/sregion-receive${REPLY_FILTER:+ | $REPLY_FILTER $PWD/$1}'"
    run_on "$1" 'mkdir -p $HOSTNAME/spare; cd $HOSTNAME
        burst() { for _ in 1 2 3; do echo >|spare/$((++spares)); done; }'
}

is_streaming() {
    run_on "$1" burst && grep -qas 'file [0-9]' "$REQUESTS.$1"
}

# start_streams SECONDS
start_streams() {
    both start_stream "$1"
    wait_until -t 40 is_streaming "$ONE"
    wait_until -t 40 is_streaming "$TWO"
}

# were_streamed PATH: by both nodes, each below its own directory.
were_streamed() {
    grep -qaF "$PWD/$ONE/$1" "$REQUESTS.$ONE" && grep -qaF "$PWD/$TWO/$1" "$REQUESTS.$TWO"
}

@test "a job sees what it has streamed at once, also in a directory that it has made again" {
    start_streams 0
    run_on_both 'for round in 1 22; do for how in +C -C; do
            mkdir -p tree/sub; echo >tree/first; echo >tree/sub/first; echo tree/* tree/sub/*
            names=(tree/{,sub/}{a,b,c}$how$round)
            for name in ${names[@]}; do [[ ! -e $name ]]; done
            burst; set $how
            for name in ${names[@]}; do echo $round >$name; done
            set +C; sync -f .
            [[ $(stat -c %s:%h ${names[@]} | uniq) == $((${#round} + 1)):1 ]]
            [[ $(cat ${names[@]} | uniq) == $round ]]
            listed=(tree/* tree/sub/*); ((${#listed[@]} == 9))
            burst; for name in tree/{d,e,f}; do echo >$name; done
            rm -r tree
        done; done'
    both end_shell
    were_streamed tree/sub/c+C22
    were_streamed tree/sub/c-C22
    has_no_litter
}

@test "a claimed file has its size and mode, though it was listed before it had them" {
    at_home "mkdir -p {$ONE,$TWO}/{1,2,3,4}; echo data >data; chmod 400 data"
    start_streams 0.5
    run_on_both 'for count in 1 2 3 4; do
            burst; set -C
            for ((n = 1; n <= count; n++)); do echo data >$count/$n; done
            set +C; [[ ! -e $count/missing ]]; sync -f .
            [[ $(stat -c %s $count/$count) == 5 ]]
        done
        burst; cp -p ../data 1/copy; sync -f .
        [[ $(stat -c %s:%a 1/copy) == 5:400 ]]'
    both end_shell
    were_streamed 4/4
}

@test "recovery finds a claimed file whose name NFS remembers as missing" {
    start_streams 0.5
    both begin_on 'daemon=$(pgrep --newest --uid user1 --exact sregion-homefs)
        burst; set -C; echo data >claimed; kill -KILL $daemon'
    both await_shell
    both end_shell
    were_streamed claimed
    for node in "$ONE" "$TWO"; do
        [[ $(ls "$node") == $'claimed\nspare' ]]
        holds "$node/claimed" data
    done
}

@test "a file that was taken at home is not made again when the stream breaks" {
    at_home "mkdir -p {$ONE,$TWO}/{in,taken}"
    REPLY_FILTER=/tmp/take start_streams 0
    run_on_both 'exec 7<in; echo >in/.first; rm in/.first; sync -f .
        burst; for n in 1 2 3 4; do echo $n >in/$n; done; sync -f .'
    both end_shell
    were_streamed in/1
    for node in "$ONE" "$TWO"; do
        [[ -e $node/taken/1 && $(cat "$node"/{taken,in}/* 2>/dev/null | xargs) == '1 2 3 4' ]]
    done
    [[ ! -e ~user1/.sregion-spool ]]
}

@test "lanes keep the status that the job saw, and take no file that inherits an ACL" {
    at_home "mkdir -p {$ONE,$TWO}/{plain,acl}; setfacl -d -m u:user2:r {$ONE,$TWO}/acl"
    both start_shell
    run_on_both 'cd $HOSTNAME
        links() { awk "/[ \t]LINK:/ { n += \$2 } END { print n }" /proc/self/mountstats; }
        before=$(links)
        for n in {1..30}; do echo $n >acl/$n; done; sync -f .
        (($(links) == before))
        for n in {1..30}; do echo $n >plain/$n; done
        shown=$(stat -c "%i %s %a %h %y" plain/{1..30}); sync -f .
        (($(links) >= before + 10))
        [[ $(stat -c "%i %s %a %h %y" plain/{1..30}) == "$shown" ]]'
    both end_shell
    for node in "$ONE" "$TWO"; do
        diff <(cat "$node"/{plain,acl}/{1..30}) <(seq 30 && seq 30)
        [[ $(getfacl "$node"/acl/* | grep -c '^user:user2:r') == 30 ]]
        [[ $(stat -c %U:%G:%a:%h "$node"/plain/* | uniq) == user1:user1:644:1 ]]
    done
    [[ ! -e ~user1/.sregion-spool ]]
}
