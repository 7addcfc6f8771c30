# sandbox: --rtt 60
# With home far away, nobody learns of a job's files before they are there.

load common
load jobs
load cached

setup_file() {
    keep_idle_nodes
}

# far SBATCH_OPTION... <<SCRIPT: it may call `get_ahead`, which writes data/1, data/2 and so on up
# to data/$n, until home lacks at least the last 6. /srv/home is home without the daemon. The first
# of each 6 is written twice, which keeps it off the stream: that is as quick as a look at /srv/home.
far() {
    {
        cat <<'END'
get_ahead() {
    for _ in {1..20}; do
        : >data/$((n + 1))
        for _ in {1..6}; do n=$((n + 1)); echo $n >data/$n; done
        [[ -s /srv$PWD/data/$((n - 5)) ]] || return 0
    done
    echo 'no backlog has built up' >&2 && false
}
END
        cat
    } | remote "$@"
}

# data_is_whole COUNT
data_is_whole() {
    local n line
    for ((n = 1; n <= $1; n++)); do
        read -r line <"data/$n" && ((line == n)) || return
    done
}

# The flags that show at home, without starting a program.
shown_flags() {
    local flag
    SHOWN=()
    for flag in flags/{written,touched,exclusive,directory,symlink,link,renamed}; do
        [[ ! -e $flag && ! -L $flag ]] || SHOWN+=("$flag")
    done
    for flag in flags/{appended,edited,rewritten,grown}; do [[ ! -s $flag ]] || SHOWN+=("$flag"); done
    [[ -e flags/removed ]] || SHOWN+=(flags/removed)
    [[ ! -x flags/executable ]] || SHOWN+=(flags/executable)
}

@test "no kind of flag shows before the files that were closed before it" {
    local job
    as_user sh -c 'mkdir data flags; cd flags; touch appended edited rewritten grown removed executable old source'
    job=$(paused_job <<'END'
cd flags; echo 1 >../data/1; echo >sample; sync
pause
for n in {2..8}; do echo $n >../data/$n; done
echo >written; echo >>appended; echo >rewritten
for flag in 'touch touched' 'set -C; : >exclusive' 'mkdir directory' 'ln -s nowhere symlink' 'ln source link' \
    'mv old renamed' 'echo 1<>edited' 'truncate -s 1 grown' 'rm removed' 'chmod +x executable'; do
    (eval "$flag") 2>/dev/null || refused+=("$flag")
done
pause
for flag in "${refused[@]}"; do eval "$flag" & done
wait
END
    )
    azsim fault home-down
    step_on "$job"
    shown_flags
    [[ -z ${SHOWN[*]} && ! -e data/2 ]]
    azsim clear
    proceed "$job"
    any_flag_shows() { shown_flags && ((${#SHOWN[@]})); }
    POLL_SECONDS=0.02 wait_until any_flag_shows
    data_is_whole 8
    finish "$job"
    shown_flags
    ((${#SHOWN[@]} == 13))
}

@test "a successor with no dependency, and a child in a new directory, find their parent's files" {
    local job
    as_user mkdir data
    finish "$(remote --region=southcentralus <<<true)"
    job=$(far <<'END'
mkdir child; echo >child/sample; echo >sample
get_ahead
echo $n >count; echo given >child/input
sbatch --quiet --region=southcentralus --output=successor --wrap 'cat data/$(cat count)'
sbatch --quiet --wait --region=southcentralus --chdir=child --wrap 'cp input output'
cat child/output
END
    )
    finish "$job"
    has "slurm-$job.out" given
    wait_until cmp count successor
}

@test "files that go by the stream are whole before a flag, and as the archive has them" {
    local job
    as_user bash -ec 'mkdir -p source/data; cd source; for n in {1..30}; do echo $n >data/$n; done
        chmod 400 data/7; touch -d @1000000000 data/*; tar -cf ../source.tar data'
    job=$(paused_job <<'END'
for n in {1..8}; do echo >first$n; done
pause
tar -xf source.tar
for n in {31..90}; do echo $n >data/$n; done
echo >flag
END
    )
    wait_until pgrep --uid user1 --exact sregion-receive
    proceed "$job"
    POLL_SECONDS=0.02 wait_until test -e flag
    data_is_whole 90
    finish "$job"
    tar --compare -f source.tar data/{1..30}
    as_user sregion why "$job" | tr -s ' \n' ' ' | grep 'by the stream'
    [[ ! -s slurm-$job.out && ! -e ~user1/.sregion-spool ]]
}

@test "a host that the job connects to finds what was closed before, and while it is connected" {
    local job
    as_user mkdir data
    write server.py 'import socket' 'server = socket.create_server(("10.0.0.4", 7001))' \
        'open("listening", "w").close()' 'connection = server.accept()[0]' \
        'for name in connection.makefile():' \
        '    connection.sendall(open(name.strip(), "rb").read() or b"empty\n")'
    start_server /usr/bin/python3 server.py
    wait_until test -e listening
    job=$(far <<'END'
get_ahead
exec 3<>/dev/tcp/10.0.0.4/7001
for _ in 1 2 3; do
    echo data/$n >&3; read -r seen <&3; [[ $seen == "$n" ]]
    echo $((n + 1)) >data/$((n + 1)); n=$((n + 1))
done
END
    )
    finish "$job"
}

@test "a job that waits for another finds all that the other left in its backlog" {
    local job next
    as_user mkdir data
    job=$(far <<<'echo >sample; get_ahead; echo $n >count')
    next=$(remote --region=southcentralus --dependency="afterok:$job" <<<'cat data/$(<count)')
    finish "$next"
    cmp count "slurm-$next.out"
    [[ ! -s slurm-$job.out ]]
}

@test "a VM that is lost without notice loses nothing that was synced, and leaves no gap" {
    local job node files
    as_user mkdir data
    job=$(far --no-requeue <<'END'
exec 3>by-sync 4>by-fsync
get_ahead; echo open >&3; sync; test -s "/srv$PWD/by-sync"
get_ahead; echo $n >&4; sync by-fsync; test -s "/srv$PWD/by-fsync"
get_ahead
pause
END
    )
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    azsim request DELETE "Microsoft.Compute/virtualMachines/$node"
    wait_until cloud_is "all(.vms[]; .name != \"$node\")"
    has by-sync open
    data_is_whole "$(<by-fsync)"
    files=(data/*)
    data_is_whole $((${#files[@]} - 1))
    miss_ping "$node"
    sregion reconcile
    finish "$job" NODE_FAIL
    wait_until no_node_is_drained
}
