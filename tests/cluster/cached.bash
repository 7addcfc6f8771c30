# Helpers for the tests of the cached mode. Load jobs first.

# paused_job SBATCH_OPTION... <<SCRIPT: prints the job's id once the script has reached `pause`.
paused_job() {
    local job
    job=$(remote "$@")
    wait_until is_paused "$job" && echo "$job"
}

# step_on JOB: lets it run to its next `pause`.
step_on() {
    proceed "$1" && wait_until is_paused "$1"
}

# daemon_of JOB: the process id of its sregion-homefs.
daemon_of() {
    on_node "$1" pgrep --full "^sregion-homefs serve .* $1 [a-z]+-[a-z0-9]+-[0-9]+ "
}

# job_to_back_up SBATCH_OPTION... <<SCRIPT: the script goes on from the pause that back_up ends at.
# The daemon creates a directory's first new file at home, and spools only the later ones.
job_to_back_up() {
    {
        cat <<'END'
if [[ -z $SLURM_RESTART_COUNT ]]; then
    echo begun >>log
    echo old >rewritten
    pause
    echo saved >result
    seq 200000 >numbers
    echo new >rewritten
    echo appended >>log
    exec 3>unclosed
    echo half >&3
    echo last words
    pause
fi
END
        cat
    } | remote "$@"
}

# back_up JOB FAULT: has a job from job_to_back_up write while its node has that fault.
back_up() {
    wait_until is_paused "$1"
    wait_until has rewritten old
    azsim fault "$2" --node "$(job_nodes "$1")"
    step_on "$1"
    backlog_is_unsent
}

backlog_is_unsent() {
    [[ $(names) == 'log rewritten' ]] && has rewritten old && has log begun
}

# backlog_is_home JOB: all of it, once, and with no second versions.
backlog_is_home() {
    has result saved && cmp numbers <(seq 200000) && has rewritten new && has log begun appended &&
        has unclosed half && prints 1 grep -cx 'last words' "slurm-$1.out" &&
        [[ $(names) != *sregion* ]]
}

# leaves_nothing JOB: no daemon and no file. The node must have no other job.
leaves_nothing() {
    local left
    # shellcheck disable=SC2016
    left=$(on_node "$1" sh -c '
        find /mnt/sregion /var/lib/sregion-node /run/sregion-node -name "$0" -o -name "$0.*"
        ps -e -o stat=,comm= | grep -E "^[^Z].* sregion-(homefs|warden)$"; true' "$1") || return
    [[ -z $left ]] || { echo "$left" >&2 && false; }
}

# summary_of JOB: what `sregion why` says was sent home.
summary_of() {
    as_user sregion why "$1" | tr -s ' \n' ' ' | grep -Eo 'sent home [0-9]+ files?, [0-9]+ bytes( [(][^)]*[)])?'
}

# fails_undelivered JOB
fails_undelivered() {
    finish "$1" FAILED && scontrol show job "$1" | grep ' ExitCode=75:0'
}
