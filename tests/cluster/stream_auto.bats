#!/usr/bin/env bats
# stream_host = auto: the stream to the host that a job was submitted from, through its real sshd.
# shellcheck disable=SC2016,SC2030,SC2031

load common
load jobs

NODE=htc-westus2-1
SSH=/home/user1/.ssh
STATE=/home/user1/.sregion-stream
MANY='for i in {1..20}; do echo "$i" >"f$i"; done'
RECEIVED='sregion-receive: the connection'

setup_file() {
    use_overlay
    keep_idle_nodes
    grep -v ListenAddress /etc/ssh/sshd_config >"$BATS_FILE_TMPDIR/sshd_config"
    cd /home/user1 || return
    export LIBEXEC SUBMIT_HOST
    SUBMIT_HOST=$(as_user srun --nodelist=$NODE --region=westus2 printenv SLURM_SREGION_SUBMIT_HOST)
    LIBEXEC=${SUBMIT_HOST#* receiver=}
    LIBEXEC=${LIBEXEC%%/sregion-receive *}
    # The image need not know the host.
    azsim exec $NODE mv /etc/ssh/ssh_known_hosts /root
}

setup() {
    enter_new_directory
    rm -rf $STATE
    LOG_START=$(($(wc -l </var/log/syslog) + 1))
}

# sshd_said PATTERN: how often, in this test.
sshd_said() {
    tail -n +"$LOG_START" /var/log/syslog | grep -Ec "sshd.*($1)"
}

logins_are() {
    prints "$1" sshd_said 'Accepted publickey'
}

# restart_sshd SETTING...: these come before the sandbox's own. It then listens on all addresses.
restart_sshd() {
    local before
    before=$(sshd_said 'Server listening') || true
    printf '%s\n' "$@" | cat - "$BATS_FILE_TMPDIR/sshd_config" >/etc/ssh/sshd_config
    kill -HUP "$(</run/sshd.pid)"
    wait_until eval "((\$(sshd_said 'Server listening') > $before))"
}

# run_job SBATCH_OPTION... <<SCRIPT: sets $job.
run_job() {
    job=$(remote --nodelist=$NODE "$@")
    finish "$job"
}

why_has() {
    as_user sregion why "$1" | tr -s ' \n' ' ' | tee /dev/stderr | grep -Eq -- "$2"
}

check_has() {
    "${@:2}" sregion check --json | jq -r '.findings[] | select(.topic == "route") |
        "\(.status) \(.detail)"' | grep -E -- "$1"
}

# connect [DESCRIPTION [ARGUMENT...]]: a login from the node with nothing to send. Prints its last line.
connect() {
    (($# > 1)) || set -- "${1:-}" auto 10.0.0.4
    azsim exec $NODE setpriv --reuid=user1 --regid=user1 --clear-groups \
        env SLURM_SREGION_SUBMIT_HOST="${1:-$SUBMIT_HOST}" "$LIBEXEC/sregion-connect" "${@:2}" \
        </dev/null 2>&1 | tr -d '\0' | tail -n 1
}

no_turn_is_taken() {
    ! compgen -G "$STATE/turn.*"
}

@test "many files take the stream, also with --export=NONE and after a requeue, and few take no login" {
    write few/f 1
    write deep/a/f 2
    write $SSH/config 'ProxyCommand false'
    run_job --workdir-mode=scratch --stage-in=few <<<'cp few/f copy'
    wait_until why_has "$job" 'sent home 1 file, 2 bytes, by the mount \(the files did not call'
    logins_are 0

    run_job --workdir-mode=scratch --stage-in=deep <<<'cp deep/a/f copy2'
    has copy2 2
    logins_are 1

    job=$(remote --nodelist=$NODE --export=NONE <<<"[[ \$SLURM_RESTART_COUNT ]] || pause; $MANY")
    wait_until is_paused "$job"
    scontrol requeue "$job"
    wait_until job_is "$job" PENDING
    # slurmd refuses a new run in the second in which it revoked the old one.
    wait_for_next_second
    scontrol update jobid="$job" starttime=now
    finish "$job"
    has f20 20
    wait_until why_has "$job" 'sent home 20 files, 51 bytes, by the stream to head (in|[0-9])'
    logins_are 2
    wait_until no_turn_is_taken
    check_has '^ok the stream to head, port 22'
    check_has "^ok the stream, with the user's own key" as_user
}

@test "a cached job keeps one stream, which ends with it, and says why if it has none" {
    job=$(remote --nodelist=$NODE --workdir-mode=cached <<<"$MANY; pause; ${MANY/f\$/g\$}")
    wait_until logins_are 1
    proceed "$job"
    finish "$job"
    has g20 20
    wait_until why_has "$job" 'sent home 40 files, 102 bytes, by the stream to head (in|[0-9])'
    logins_are 1
    wait_until eval '! pgrep --uid user1 --exact sregion-receive'

    chmod 644 $SSH/id_ed25519
    job=$(remote --nodelist=$NODE --workdir-mode=cached <<<"${MANY/f\$/h\$}; pause")
    wait_until test -e h20
    proceed "$job"
    finish "$job"
    chmod 600 $SSH/id_ed25519
    wait_until why_has "$job" 'by the mount \(no stream: ~/.ssh/id_ed25519 is open to other users'
    [[ ! -s slurm-$job.out ]]
}

@test "srun, salloc and a job's own sbatch name the submit host, and a stale name is replaced" {
    local show='printenv SLURM_SREGION_SUBMIT_HOST' place=(--region=westus2 "--nodelist=$NODE")
    [[ $SUBMIT_HOST == 'name=head receiver=/'*' port=22 address=10.0.0.4 key=ssh-ed25519:AAAA'* ]]
    prints "$SUBMIT_HOST" as_user env SLURM_SREGION_SUBMIT_HOST=name=old salloc --quiet \
        "${place[@]}" srun --export=NONE /bin/sh -c "$show"
    run_job --workdir-mode=shared <<<"sbatch --parsable ${place[*]} --export=NONE --wrap='$show >seen' >child"
    finish "$(<child)"
    has seen "$SUBMIT_HOST"
}

@test "without a submit host, or a key that is authorized, a job takes the mount and says nothing" {
    job=$(as_user env SLURM_JOB_ID=1 sbatch --parsable --region=westus2 --nodelist=$NODE \
        --wrap="bash -c '$MANY'")
    finish "$job"
    wait_until why_has "$job" 'by the mount \(no stream: the job does not say which host'

    mv $SSH/authorized_keys{,.away}
    run_job <<<"${MANY/f\$/g\$}"
    run check_has '^warning the mount: .*authorized_keys lacks' as_user
    mv $SSH/authorized_keys{.away,}
    ((status == 0))
    has g20 20
    [[ $(<"slurm-$job.out") =~ ^'sregion: sent home: 20 files, 51 bytes, '[0-9.]+' s'$ ]]
    wait_until why_has "$job" 'by the mount \(no stream: ~/.ssh/authorized_keys lacks id_ed25519'
    prints 0 sshd_said user1
    [[ ! -e $STATE ]]
}

@test "a login that is refused is not tried again, until authorized_keys changes" {
    chmod o+w $SSH
    run_job <<<"$MANY"
    chmod o-w $SSH
    has f20 20
    prints 1 grep -c '' "slurm-$job.out"
    wait_until why_has "$job" 'no stream: the login to head failed: .*Permission denied'
    [[ $(connect) == 'no new login to head for 60 min'*'Permission denied'* ]]
    check_has '^warning the mount: no new login to head' as_user
    prints 1 sshd_said 'closed by authenticating user'
    logins_are 0

    touch $SSH/authorized_keys
    [[ $(connect) == "$RECEIVED"* ]]
}

@test "a host that lets the user in but runs no receiver is not tried again, until that runs out" {
    echo 'down for maintenance' >/etc/nologin
    run connect
    rm /etc/nologin
    [[ $output == 'the login to head failed: down for maintenance' ]]
    [[ $(connect) == 'no new login to head'* ]]
    wait_until logins_are 1
    sed -i "s/^[0-9]*/$((EPOCHSECONDS - 1))/" $STATE/failed.head
    chown user1 $STATE/failed.head
    [[ $(connect) == "$RECEIVED"* ]]
}

@test "a host with another key gets no login" {
    local other
    other=$(cut -d' ' -f2 /home/user2/.ssh/id_ed25519.pub)
    [[ $(connect "${SUBMIT_HOST% key=*} key=ssh-ed25519:$other") == *'Host key verification failed.' ]]
    logins_are 0
}

@test "a host that is named must be known to the image" {
    local named=('' host 10.0.0.4 "$LIBEXEC/sregion-receive")
    [[ $(connect "${named[@]}") == *'Host key verification failed.' ]]
    rm -r $STATE
    azsim exec $NODE cp /root/ssh_known_hosts /etc/ssh
    run connect "${named[@]}"
    azsim exec $NODE rm /etc/ssh/ssh_known_hosts
    [[ $output == "$RECEIVED"* ]]
}

@test "sshd's own port, addresses and key are found, and an address that fails gives way to the next" {
    local described
    ip address add 10.0.0.6/32 dev lo
    ssh-keygen -q -t ecdsa -N '' -f /etc/ssh/own_key
    mkdir -p /etc/ssh/sshd_config.d
    printf '%s\n' 'port = 2222 # not 22' 'HostKey "/etc/ssh/own_key"' >/etc/ssh/sshd_config.d/site.conf
    restart_sshd 'Include sshd_config.d/*.conf'
    described=$(as_user srun --region=westus2 --nodelist=$NODE printenv SLURM_SREGION_SUBMIT_HOST)
    [[ $described == *' port=2222 '*'address=10.0.0.6'*' key=ecdsa-sha2-nistp256:'* ]]
    [[ $described != *127.0.0.1* && $described != *ed25519* ]]
    ip address del 10.0.0.6/32 dev lo
    azsim exec $NODE ip route add unreachable 10.0.0.5/32
    described="${described%% address=*} key=${described#* key=}"
    run connect "$described address=10.0.0.4 address=10.0.0.5" auto 10.0.0.5:6817
    restart_sshd
    [[ $output == "$RECEIVED"* ]]
    grep -q ' 10.0.0.5 ssh: connect to host 10.0.0.5 port 2222' $STATE/failed.head
}

@test "a host without sshd is not offered" {
    restart_sshd 'Port 2222'
    cp "$BATS_FILE_TMPDIR/sshd_config" /etc/ssh
    run check_has '^warning the mount, for jobs that are submitted here: head has no sshd'
    restart_sshd
    ((status == 0))
}

@test "a host that does not answer costs one job a few seconds, and the next nothing" {
    kill -STOP "$(</run/sshd.pid)"
    run connect
    kill -CONT "$(</run/sshd.pid)"
    [[ $output == 'the login to head failed: '*'timed out'* ]]
    [[ $(connect) == 'no new login to head for 1 min'* ]]
}

@test "a login that is killed gives back its turn, and a dead node's turns run out" {
    local period=$((EPOCHSECONDS / 20))
    as_user mkdir -p $STATE/turn.$((period - 2)).{0..3}.head
    kill -STOP "$(</run/sshd.pid)"
    connect >/dev/null 3>&- &
    wait_until azsim exec $NODE pgrep --exact ssh
    azsim exec $NODE sh -c 'kill -KILL $(ps -o ppid= -C ssh)'
    kill -CONT "$(</run/sshd.pid)"
    wait $!
    wait_until no_turn_is_taken
    run ! azsim exec $NODE pgrep --exact ssh
}

@test "a user gets no more than half of the streams that the host has memory for" {
    local streams=$(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) / (128 << 20)))
    streams=$((streams < 8 ? 8 : streams > 256 ? 256 : streams))
    as_user mkfifo hold
    as_user bash -c "for i in {1..$((streams / 2))}; do $LIBEXEC/sregion-receive --if-room <hold & done
                     wait" >/dev/null 2>signs 3>&- &
    local hold
    exec {hold}>hold
    wait_until prints $((streams / 2)) stat -c %s signs
    run connect
    setpriv --reuid=user2 "$LIBEXEC/sregion-receive" --if-room </dev/null 2>other || true
    exec {hold}>&-
    wait $!
    [[ $output == *'this host has as many streams as it can take' ]]
    grep -aq "$RECEIVED" other
    [[ $(connect) == 'no new login to head for 1 min'* ]]
}

# Logins are made slow, as they are from far away. The nodes' turns alone would allow sixteen.
@test "two hundred logins that begin together on four nodes stay below sshd's MaxStartups" {
    printf '%s\n' '#!/bin/sh' 'sleep 0.2' "cat $SSH/authorized_keys" >/etc/ssh/slow-keys
    chmod +x /etc/ssh/slow-keys
    restart_sshd 'AuthorizedKeysFile none' 'AuthorizedKeysCommand /etc/ssh/slow-keys' \
        'AuthorizedKeysCommandUser root'
    as_user srun --region=westus2 --nodes=4 --workdir-mode=shared bash -c "
        touch ready.\$SLURM_NODEID
        until [[ -e ready.0 && -e ready.1 && -e ready.2 && -e ready.3 ]]; do sleep 0.05; done
        for i in {1..50}; do $LIBEXEC/sregion-connect auto 10.0.0.4 </dev/null & done 2>&1 |
            tr -d '\0'" >lines
    restart_sshd
    local streams turned_away
    streams=$(grep -c "^$RECEIVED" lines)
    turned_away=$(grep -c '^too many .* logging in' lines)
    echo "$streams streams, $turned_away turned away"
    ((streams >= 4 && streams + turned_away == 200))
    logins_are "$streams"
    prints 0 sshd_said 'MaxStartups|drop connection'
    wait_until no_turn_is_taken
}
