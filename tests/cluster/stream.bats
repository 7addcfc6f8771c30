#!/usr/bin/env bats
# The stream route to a stream_host that is named, and the mount route when that is not to be had.
# shellcheck disable=SC2016

load common
load jobs

FELL_BACK='so files take the slower mount'

# sshd runs this file before each of user1's commands.
setup_file() {
    use_overlay
    use_stream_route
    keep_idle_nodes
    echo 'echo >>~/receivers' | as_user tee /home/user1/.ssh/rc >/dev/null
}

setup() {
    enter_new_directory
    as_user truncate --size=0 /home/user1/receivers
}

receivers() {
    wc -l </home/user1/receivers
}

offers_login() {
    on_node "$1" test -S "/mnt/sregion/$1/login/sregion-login"
}

has_no_ssh() {
    ! on_node "$1" pgrep --exact 'ssh|sregion-login'
}

@test "inputs and output each take one receiver, which the user's ssh settings do not steer" {
    write in/a/f 1
    write more/f 2
    write /home/user1/.ssh/config 'ProxyCommand false'
    local job
    job=$(remote --workdir-mode=scratch --stage-in=in,more <<'END'
mkdir out
for i in {1..300}; do cat in/a/f more/f >"out/$i"; done
echo 0 >.exitcode
END
    )
    finish "$job"
    has out/300 1 2
    [[ $(find . -type f | wc -l) == 304 && $(stat -c %U out/1) == user1 ]]
    prints 2 receivers
    prints 1 grep -c '^sregion: ' "slurm-$job.out"
    grep -q 'sent home: 301 files' "slurm-$job.out"
}

@test "a job with only a log, or in the home region, starts no receiver" {
    finish "$(remote <<<'echo hello')"
    finish "$(submit --region=southcentralus --workdir-mode=scratch <<<'echo 1 >near')"
    has near 1
    prints 0 receivers
}

@test "a host whose key is not the known one gets nothing, and the user is told once" {
    local job
    job=$(remote <<<true)
    finish "$job"
    on_node "$job" cp /etc/ssh/ssh_known_hosts /root/known_hosts
    on_node "$job" sh -c 'echo "10.0.0.4 $(cat /home/user2/.ssh/id_ed25519.pub)" \
        >/etc/ssh/ssh_known_hosts'
    job=$(remote --nodelist="$(job_nodes "$job")" --workdir-mode=scratch \
        --stage-out-interval=1s <<<'echo 1 >first; pause; echo 2 >second')
    wait_until test -e first
    proceed "$job"
    finish "$job"
    on_node "$job" cp /root/known_hosts /etc/ssh/ssh_known_hosts
    [[ $(names) == 'first second' ]]
    prints 0 receivers
    prints 1 grep -c "$FELL_BACK: Host key verification failed" "slurm-$job.out"
}

@test "a short job's output takes the login from its start, which ends with the job" {
    local job
    job=$(remote <<<'echo 1 >result; pause')
    wait_until is_paused "$job"
    wait_until offers_login "$job"
    # Or it would hold up the node's shutdown.
    on_node "$job" sh -c 'grep -x "SigBlk:.0*" "/proc/$(pgrep --newest --exact ssh)/status"'
    mv /home/user1/.ssh/authorized_keys{,.away}
    proceed "$job"
    finish "$job"
    mv /home/user1/.ssh/authorized_keys{.away,}
    has result 1
    prints 1 receivers
    wait_until has_no_ssh "$job"
}

@test "a job that ends while its login is under way makes no second" {
    local job settings=/etc/ssh/ssh_config
    write connect '#!/bin/bash' "echo >>$PWD/logins" \
        'until pgrep --full "step-finis[h]" >/dev/null; do sleep 0.05; done' \
        'exec 3<>"/dev/tcp/$1/22" 4<&0; cat <&4 >&3 & exec cat <&3'
    job=$(remote <<<true)
    finish "$job"
    wait_until has_no_ssh "$job"
    on_node "$job" sh -c "echo 'ProxyCommand bash $PWD/connect %h' >>$settings"
    job=$(remote --nodelist="$(job_nodes "$job")" <<<'until pgrep -x ssh; do :; done; echo 1 >result')
    finish "$job"
    on_node "$job" sed -i /^ProxyCommand/d "$settings"
    has result 1
    prints 1 receivers
    prints 1 grep -c '' logins
}

@test "if the login from its start has died, a job makes another" {
    local job
    job=$(remote <<<'echo 1 >result; pause')
    wait_until is_paused "$job"
    wait_until offers_login "$job"
    on_node "$job" kill -KILL "$(on_node "$job" pgrep --newest --exact ssh)"
    proceed "$job"
    finish "$job"
    has result 1
    prints 1 receivers
    prints 0 grep -c "$FELL_BACK" "slurm-$job.out"
}

@test "a user who cannot log in loses only speed" {
    write in/f 1
    mv /home/user1/.ssh/authorized_keys{,.away}
    local job
    job=$(remote --workdir-mode=scratch --stage-in=in <<<'cp in/f copy')
    finish "$job"
    mv /home/user1/.ssh/authorized_keys{.away,}
    has copy 1
    prints 1 grep -c "$FELL_BACK: .*Permission denied" "slurm-$job.out"
}

@test "a node without libarchive loses only speed" {
    local job library
    job=$(remote <<<true)
    finish "$job"
    library=$(realpath /usr/lib/*/libarchive.so.13)
    on_node "$job" mount --bind /dev/null "$library"
    job=$(remote --nodelist="$(job_nodes "$job")" <<<'echo 1 >result')
    finish "$job"
    on_node "$job" umount "$library"
    has result 1
    prints 1 grep -c "$FELL_BACK: cannot load libarchive.so" "slurm-$job.out"
}

@test "a job that is cancelled still sends by the stream" {
    local job
    job=$(remote <<<'echo 1 >partial; pause')
    wait_until is_paused "$job"
    scancel "$job"
    wait_until job_is_gone "$job"
    has partial 1
    prints 1 receivers
}
