# Starts two on-premises nodes, and has helpers for the tests of --region. Load after jobs.bash.

setup_file() {
    # A node that is powering down would send a job to its next region.
    keep_idle_nodes
    testbed add-node lab1 lab2
    cp /etc/slurm/sregion.conf "$BATS_FILE_TMPDIR"
}

# Runs a job, and prints where, as POOL-REGION. (sbatch --test-only ignores a bracket's order.)
runs_in() {
    local job
    job=$(submit --workdir-mode=shared --wrap true "$@") && finish "$job" &&
        job_nodes "$job" | sed 's/-[0-9]*$//' | sort -u | paste -sd' '
}

held_job_field() {
    job_field "$(submit --hold --wrap true "${@:2}")" "$1"
}

refused() {
    run ! as_user sbatch --wrap true "$@"
}
