# A fault that nodes share, as of home, is blamed on none of them.

load common
load jobs
load power
load pools

export KEEP_IDLE_NODES=yes
SCRIPT=/srv/home/health-script

check_often() {
    printf '#!/bin/sh\n%s\n' "${1:-}" >$SCRIPT
    chmod +x $SCRIPT
    set_key node health_script $SCRIPT
    set_key node health_interval 1s
    set_key node health_timeout 5s
    set_key node health_grace 3s
}

# all_wait_for CHECK JOB...
all_wait_for() {
    local job
    for job in "${@:2}"; do
        reason_starts "$(job_nodes "$job")" "sregion: waiting: $1: " || return
    done
}

@test "nodes wait while home refuses or hangs, or the script fails on all, and then return" {
    check_often '[ ! -e /srv/home/no-licences ]'
    local jobs=() job kind
    for _ in 1 2 3; do
        jobs+=("$(remote --workdir-mode=shared --exclusive <<<'pause; echo done')")
    done
    for job in "${jobs[@]}"; do wait_until is_paused "$job"; done
    for kind in home-down home-hang; do
        azsim fault $kind
        wait_until all_wait_for home "${jobs[@]}"
        azsim clear
        wait_until no_node_is_drained
    done

    touch /srv/home/no-licences
    wait_until all_wait_for health_script "${jobs[@]}"
    for job in "${jobs[@]:1}"; do proceed "$job"; done
    for job in "${jobs[@]:1}"; do finish "$job"; done
    sregion reconcile
    rm /srv/home/no-licences
    wait_until no_node_is_drained
    proceed "${jobs[0]}"
    finish "${jobs[0]}"
    finish "$(remote --workdir-mode=shared <<<true)"
    (($(count PUT virtualMachines) == 3))
    power_down 'htc-westus2-[1-3]'
    run ! logged 'bad node'
    [[ -z $(closures) ]]
}

@test "a node that boots without home pauses its pool, blames no image, and a trial reopens it" {
    set_key node home_source /srv/home/export
    set_key cluster resume_timeout 40s
    local job
    job=$(remote --workdir-mode=shared --no-requeue <<<true)
    wait_until logged 'htc is closed in westus2 until .*\(outage: htc-westus2-1: no home at'
    run ! logged 'bad node|image'
    wait_until job_is "$job" PENDING

    # The trial's node waits for home, and joins when that is back.
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    set_key node home_source /srv/home/export
    wait_until programs_are_done
    run -0 sregion reconcile
    [[ $output =~ (htc-westus2-.):\ will\ start\ it\ alone ]]
    local trial=${BASH_REMATCH[1]}
    wait_until azsim exec "$trial" grep 'will try again: cannot mount' /var/log/sregion-node.log
    ln -s . /srv/home/export
    wait_until nodes_are_up "$trial"
    sregion reconcile
    [[ -z $(closures) ]]
    finish "$job"
}
