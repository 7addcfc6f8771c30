# Helpers for the tests of the health checks. Load after pools.bash.

SCRIPT=/srv/home/health-script # where home-down spares it

# check_often SCRIPT_BODY: the grace covers a slow DNS answer on a busy machine.
check_often() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$1 $SREGION_NODE $SREGION_POOL" >>/run/checks\n%s\n' "${1:-}" >$SCRIPT
    chmod +x $SCRIPT
    set_key node health_script $SCRIPT
    set_key node health_interval 1s
    set_key node health_grace 6s
}

# is_blamed NODE CAUSE_REGEX
is_blamed() {
    grep -E "node $1 reason set to: sregion: unhealthy: $2" /var/log/slurm/slurmctld.log
}
