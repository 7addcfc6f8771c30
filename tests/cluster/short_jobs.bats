# What a job on a warm node costs slurmctld, and that the shortcuts change no result.

load common
load jobs

NODE=htc-westus2-1

setup_file() {
    keep_idle_nodes
}

on_warm_node() {
    submit --nodelist=$NODE "$@"
}

# requests_except PATTERN: how many slurmctld has had of the kinds that do not match.
requests_except() {
    sdiag | sed '/statistics by user/,$d' | grep -Ev "$1" |
        awk -F 'count:' 'NF == 2 { sum += $2 } END { print sum + 0 }'
}

has_events() {
    (($(grep -c "\"kind\":\"$1\"" /var/lib/sregion/events.jsonl) == $2))
}

server() {
    azsim exec $NODE pgrep --oldest --exact sregion-server
}

server_is_not() {
    local pid
    pid=$(server) && ((pid != $1))
}

# So that the next task relies on it, however slow the machine is.
prolong_array_memos() {
    azsim exec $NODE sh -c 'sed -i -E "s/(until_ms\":)[0-9]+/\1999999999999/" /run/sregion-node/array-*'
}

@test "a task costs slurmctld one request, for its epilog, and still has its whole timeline" {
    local job began others tasks=48
    finish "$(on_warm_node --wrap=true)"
    wait_until has_events sent-home 1
    sdiag --reset
    began=$SECONDS
    job=$(on_warm_node --array=1-$tasks --wrap='echo $SLURM_ARRAY_TASK_ID | tee $SLURM_ARRAY_TASK_ID')
    wait_until has_events sent-home $((tasks + 1))
    wait_until prints $((tasks + 1)) grep -c JobState=COMPLETED /var/log/slurm/jobcomp.log
    others=$(requests_except 'STATS_INFO|SUBMIT_BATCH_JOB|COMPLETE_BATCH_SCRIPT|EPILOG_COMPLETE')
    echo "$others other requests in $((SECONDS - began)) s"
    # A node's other requests go by the clock, and not by its tasks.
    ((others > 0 && others <= 12 + 2 * (SECONDS - began)))

    # Some were prepared by one process.
    (($(grep -o '\[[0-9]*\]: job .* mode' "/var/log/sandbox/vms/$NODE/sregion-node.log" |
        cut -d: -f1 | sort -u | wc -l) < tasks))

    has $tasks $tasks
    has "slurm-${job}_7.out" 7
    for kind in submitted allocated prepared; do
        wait_until has_events $kind $((tasks + 1))
    done
    run -0 as_user sregion why "${job}_30"
    [[ $output == *Submitted*"Slurm chose $NODE"*'working directory (cached)'*'sent home'* ]]
}

@test "a task whose WorkDir is changed runs there, or fails rather than lose its output" {
    local job
    as_user mkdir other
    job=$(on_warm_node --hold --array=1-3 --output="$PWD/slurm-%A_%a.out" --wrap='pwd >place')
    as_user scontrol release "${job}_1"
    wait_until has place "$PWD"
    prolong_array_memos
    as_user scontrol update job="${job}_2" workdir="$PWD/other"
    as_user scontrol update job="${job}_3" workdir=/tmp
    as_user scontrol release "${job}_2" "${job}_3"
    wait_until job_is_gone "$job"
    job_is "${job}_2" COMPLETED
    has other/place "$PWD/other"
    job_is "${job}_3" FAILED
    grep "was changed while its array ran" "slurm-${job}_3.out"
}

@test "a requeued task that goes by its array's memo is still failed when it loses its home" {
    local job task
    job=$(on_warm_node --hold --array=1-2 --wrap='echo $SLURM_JOB_ID >id-$SLURM_ARRAY_TASK_ID-${SLURM_RESTART_COUNT:-0}
        test $SLURM_ARRAY_TASK_ID = 2 || sleep 600')
    as_user scontrol release "${job}_1"
    wait_until test -s id-1-0
    task=$(<id-1-0)
    scontrol requeuehold "$task"
    wait_until job_is "$task" PENDING
    as_user scontrol release "${job}_2"
    wait_until test -s id-2-0
    prolong_array_memos
    scontrol update job="$task" starttime=now
    scontrol release "$task"
    wait_until test -s id-1-1
    azsim exec $NODE kill -KILL "$(azsim exec $NODE pgrep --full "^sregion-homefs serve .* $task $NODE ")"
    wait_until job_is "$task" FAILED
}

@test "a job outlasts the step server, whose successor takes nothing from that job" {
    local job pid
    job=$(as_user bash -c "ulimit -S -f 1000 -t 1000; sbatch --parsable --nodelist=$NODE \
        --wrap='touch started; until test -e /dev/shm/go; do sleep 0.1; done; echo saved >result'")
    wait_until test -e started
    azsim exec $NODE kill -KILL "$(server)"
    azsim exec $NODE touch /dev/shm/go
    finish "$job"
    has result saved
    pid=$(server)
    prints 2 azsim exec $NODE grep -cE '^Max (file size|cpu time) +unlimited' "/proc/$pid/limits"
    prints 3 azsim exec $NODE grep -cE '^(.id:(\s0){4}|Groups:\s*)$' "/proc/$pid/status"
    azsim exec $NODE sh -ec 'test -S /run/sregion-node/step-*.socket
        ! runuser -u user1 -- test -e /run/sregion-node/step-*.socket'
}

has_standby() {
    azsim exec $NODE pgrep --exact sregion-server \
        --parent "$(azsim exec $NODE pgrep --delimiter=, --parent "$(server)" --exact sregion-server)"
}

# Prints what the server and its idle processes have that is not root's or the node's own.
leftovers_of_jobs() {
    azsim exec $NODE bash -c 'for pid in $(pgrep --exact sregion-server); do
        grep -E "^(Uid|Gid|Groups):.*[1-9]" /proc/$pid/status
        [[ /proc/$pid/ns/mnt -ef /proc/1/ns/mnt ]] || echo "$pid is in another namespace"
        find /proc/$pid/fd /proc/$pid/cwd -type l -printf "%l\n" |
            grep -Ev "^(/|/dev/null|/var/log/.*|/memfd:output.*|socket:.*|anon_inode:.signalfd.)$"
    done; pgrep --list-name "sregion-(step|warden|homefs)"'
}

@test "short jobs of two users leave nothing of theirs in the server's processes" {
    local user
    for user in user1 user2 user1 user2; do
        (cd /home/$user && as_user -u $user sbatch --wait --nodelist=$NODE --wrap='id -un >whose')
        has /home/$user/whose $user
        prints $user stat --format=%U /home/$user/whose
        rm /home/$user/whose
    done
    wait_until has_standby
    wait_until prints '' leftovers_of_jobs
}

# start_waiting_job USER: prints the id of a job that has begun, and ends when its file go-ID is there.
start_waiting_job() {
    local job
    job=$(cd "/home/$1" && as_user -u "$1" sbatch --parsable --nodelist=$NODE --wrap='
        touch began-$SLURM_JOB_ID; until test -e go-$SLURM_JOB_ID; do sleep 0.1; done
        for i in $(seq 20); do echo $i >$SLURM_JOB_ID-$i; done')
    wait_until test -e "/home/$1/began-$job" >&2
    echo "$job"
}

daemon_of() {
    azsim exec $NODE pgrep --full "^sregion-homefs serve .* $1 $NODE "
}

warden_of() {
    azsim exec $NODE ps -o ppid= "$(daemon_of "$1")" | tr -d ' '
}

@test "a job has its daemon after the last job's warden has ended" {
    local round
    for round in {1..4}; do
        finish "$(on_warm_node --wrap="stat -fc %T . >type-$round")"
        grep fuse "type-$round"
        wait_until prints '' leftovers_of_jobs
    done
}

@test "a job outlasts its warden, and the next job gets another" {
    local job
    finish "$(on_warm_node --wrap=true)"
    job=$(start_waiting_job user1)
    azsim exec $NODE kill -KILL "$(warden_of "$job")"
    finish "$(on_warm_node --wrap='stat -fc %T . >type')"
    grep fuse type
    as_user touch "/home/user1/go-$job"
    finish "$job"
    has "/home/user1/$job-20" 20
    wait_until prints '' leftovers_of_jobs
}

@test "a job runs after the idle standbys were killed" {
    local standbys
    finish "$(on_warm_node --wrap=true)"
    wait_until has_standby
    mapfile -t standbys < <(has_standby)
    azsim exec $NODE kill -KILL "${standbys[@]}"
    finish "$(on_warm_node --wrap='echo saved >result')"
    has result saved
}

@test "jobs have their timelines after the sender of events was killed" {
    local job
    finish "$(on_warm_node --wrap=true)"
    azsim exec $NODE kill -KILL "$(azsim exec $NODE pgrep --parent "$(server)" --exact sregion-events)"
    job=$(on_warm_node --wrap=true)
    wait_until grep "\"kind\":\"sent-home\",\"job\":$job," /var/lib/sregion/events.jsonl
    azsim exec $NODE pgrep --parent "$(server)" --exact sregion-events
}

@test "a reconfigure replaces the step server" {
    local before
    finish "$(on_warm_node --wrap=true)"
    before=$(server)
    echo MessageTimeout=11 >>/etc/slurm/local.conf
    scontrol reconfigure
    wait_until azsim exec $NODE grep MessageTimeout=11 /run/slurm/conf/local.conf
    finish "$(on_warm_node --wrap=true)"
    wait_until server_is_not "$before"
}

@test "a job is kept from a region that it has not asked for, also on a node that is known to be up" {
    local job
    finish "$(on_warm_node --wrap=true)"
    wait_until test -e /var/lib/sregion/up/$NODE
    job=$(submit --hold --region=eastus --wrap='touch ran')
    as_user scontrol update job="$job" features='westus2&small' reqnodelist=$NODE
    touch /var/lib/sregion/up/$NODE
    as_user scontrol release "$job"
    finish "$job" CANCELLED
    [[ ! -e ran ]]
}

# ask_plugin USER JOB: as sregion-ready would for a job on the warm node. Prints the answer's length.
ask_plugin() {
    touch /var/lib/sregion/up/$NODE
    runuser -u "$1" -- python3 - "$2" $NODE <<'END'
import contextlib, socket, sys
words = (f"SLURM_JOB_ID={sys.argv[1]} SLURM_JOB_NODELIST={sys.argv[2]} SLURM_JOB_UID=61001 "
         "SLURM_JOB_RESTART_COUNT=0 SLURM_JOB_PARTITION=htc SPANK_SREGION_SUBMISSION=1: ")
answer = b""
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as plugin:
    plugin.connect("\0sregion-ready/sandbox".ljust(108, "\0"))
    with contextlib.suppress(ConnectionError):
        plugin.send(words.replace(" ", "\0").encode())
        answer = plugin.recv(1)
print(len(answer))
END
}

@test "the submit plugin answers Slurm's user, also after a reconfigure, and no other" {
    scontrol reconfigure
    finish "$(on_warm_node --wrap=true)"
    wait_until test -e /var/lib/sregion/up/$NODE
    wait_until prints 1 ask_plugin slurm 777002
    prints 0 ask_plugin user1 777001
    wait_until grep '"job":777002' /var/lib/sregion/events.jsonl
    run -1 grep '"job":777001' /var/lib/sregion/events.jsonl
}

@test "a suspended node is no longer known to be up" {
    finish "$(on_warm_node --wrap=true)"
    wait_until test -e /var/lib/sregion/up/$NODE
    scontrol update nodename=$NODE state=power_down_force
    wait_until test ! -e /var/lib/sregion/up/$NODE
}
