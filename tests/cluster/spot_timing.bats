# sandbox: --conf tests/cluster/pools.conf
# Spot VMs in real time: Azure's notice of 30 s, and the minute after which files go home unasked.

load common
load jobs
load power
load pools

@test "with Azure's notice and Slurm's KillWait, open files of jobs that ignore SIGTERM go home" {
    local mode jobs=() job
    sed -i '/^KillWait=/d' /etc/slurm/slurm.conf
    testbed restart 3>&-
    for mode in overlay scratch; do
        jobs+=("$(start_job --partition=spot --nodelist=spot-westus2-1 --workdir-mode=$mode <<END
trap '' TERM
exec 3>$mode
echo open >&3
(pause) || true
echo wrong >&3
END
        )")
    done
    azsim evict spot-westus2-1
    wait_until has_no_vm spot-westus2-1
    has overlay open
    has scratch open
    for job in "${jobs[@]}"; do
        [[ $(job_field "$job" RestartCnt) == 1 ]]
    done
}

@test "open files go home even while slurmctld is away, and the job still runs again" {
    local job node
    job=$(start_job --partition=spot --workdir-mode=scratch <<<'exec 3>log; echo open >&3; pause')
    node=$(job_nodes "$job")
    testbed stop
    azsim evict "$node"
    run wait_until has log open
    testbed restart 3>&-
    ((status == 0))
    wait_until has_no_vm "$node"
    miss_ping "$node" || true # unless it has powered down already
    sregion reconcile
    wait_until prints 1 job_field "$job" RestartCnt
}

@test "closed files go home unasked, also from a node that runs no step any more" {
    local job
    job=$(start_job --partition=spot --nodes=2 --workdir-mode=overlay <<'END'
srun sh -c 'echo saved >part$SLURM_NODEID'
exec 3>open
pause
END
    )
    wait_until -t 180 has part0 saved
    wait_until has part1 saved
    [[ ! -e open ]]
    proceed "$job"
    finish "$job"
    for node in $(job_nodes "$job"); do
        wait_until eval "! azsim exec $node pgrep sregion-step"
    done
    [[ $(names) == 'open part0 part1' ]]
}
