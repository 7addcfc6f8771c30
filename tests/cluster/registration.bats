# Nodes and jobs that are starting when slurmctld restarts.

load common
load power

export KEEP_IDLE_NODES=yes
NODES='htc-eastus-[1-4],htc-westus2-[1-4],htc-southcentralus-[1-4]'

@test "new nodes do not seem to have rebooted when they register again" {
    local node
    power_up "$NODES"
    testbed restart
    for node in $(scontrol show hostnames "$NODES"); do
        wait_until slurmd_started_after "$node" 0
    done
    no_node_is_drained
}

@test "a job that is launched as slurmctld stops waits for it, and then runs" {
    local node=htc-westus2-1
    install -m 755 /dev/stdin /home/prolog <<'END'
#!/bin/sh
touch /run/in-prolog
while [ -e /run/in-prolog ]; do sleep 0.1; done
END
    echo Prolog=/home/prolog >>/etc/slurm/local.conf
    testbed restart 3>&-
    job=$(submit --nodelist=$node --workdir-mode=overlay --wrap='echo whole >result')
    wait_until azsim exec $node test -e /run/in-prolog
    testbed stop
    azsim exec $node rm /run/in-prolog
    run wait_until grep "job $job: waiting for slurmctld" /var/log/sandbox/vms/$node/syslog
    testbed restart 3>&-
    ((status == 0))
    finish "$job"
    [[ $(<result) == whole ]]
}
