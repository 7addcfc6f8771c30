# The last good config is used in place of a sregion.conf that is broken, missing or cut short.

load common
load jobs
load power

COPY=/var/spool/slurmctld/sregion.conf.last-good
NOTICE='going on with the last good config'

metric() {
    sregion metrics --offline | sed -n "s/^sregion_$1 //p"
}

@test "with a typo, jobs run, VMs come and go, and every report says so" {
    [[ $(metric config_broken) == 0 ]]
    echo 'max_node = 8' >>"$CONF"
    testbed restart 3>&-
    local job command
    job=$(remote --workdir-mode=shared <<<hostname)
    finish "$job"
    has "slurm-$job.out" htc-westus2-1
    grep "$NOTICE.*max_node" /var/log/slurm/slurmctld.log
    for command in status 'reconcile --dry-run' cost events regions 'reopen all'; do
        # shellcheck disable=SC2086
        run -0 sregion $command
        [[ $command == reconcile* || $output == *"warning: $NOTICE"*'"max_node"'* ]]
    done
    run -0 as_user sregion status
    [[ $output == *"$NOTICE"* ]]
    sregion status --json | jq --exit-status "any(.warnings[]; startswith(\"$NOTICE\"))"
    run -1 sregion check
    [[ $(tr -s ' \n' ' ' <<<"$output") == *FAILED*"$NOTICE"*max_node* ]]
    [[ $(metric config_broken) == 1 ]]
    run -1 sregion slurm-conf --write
    power_down htc-westus2-1
    cloud_is_empty
    for command in resume ready suspend reconcile; do
        logged "sregion-$command.*$NOTICE"
    done
    power_up htc-eastus-1
    sregion remove --yes
    cloud_is_empty
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    [[ $(metric config_broken) == 0 ]]
}

@test "a file that is missing, empty or cut short is not taken for the config" {
    local damage
    sed -i '$a cpus = 16' "$CONF"
    cp "$CONF" whole
    sregion reconcile
    for damage in 'rm' 'truncate --size=0' 'truncate --size=-2' "sed -i /^.pool.hpc/,\$d" \
        "sed -i /^.region.westus2/,\$d"; do
        $damage "$CONF"
        [[ $(metric config_broken) == 1 ]]
        run ! as_user sbatch --test-only --partition=hpc --region=southcentralus --wrap=true
        [[ $output == *westus2* ]]
        cmp $COPY whole
        cp whole "$CONF"
    done
}

@test "the copy follows a good change, but not a draft, and is no more open than the file" {
    set_key cluster dns_wait 7s
    sed 's/^dns_wait.*/dns_wait = 8s/' "$CONF" >draft.conf
    sregion reconcile
    SREGION_CONF=$PWD/draft.conf sregion status --offline
    cmp $COPY "$CONF"
    [[ $(stat -c '%U %a' $COPY) == 'slurm 644' ]]
    echo typo >>draft.conf
    SREGION_CONF=$PWD/draft.conf run -1 sregion status --offline

    chgrp slurm "$CONF"
    chmod 640 "$CONF"
    sregion reconcile
    run as_user cat $COPY
    chmod 644 "$CONF"
    [[ $output == *'Permission denied' ]]
}

@test "a copy that another user owns, may write or has linked is not used" {
    sregion reconcile
    cp -p $COPY saved
    echo typo >>"$CONF"
    local change
    for change in 'chown user1' 'chmod o+w' "ln -sf $PWD/saved"; do
        sregion status --offline
        $change $COPY
        run -1 sregion status --offline
        [[ $output != *"$NOTICE"* ]]
        cp -p --remove-destination saved $COPY
    done
    # Slurm's user can write the copy, but gets nothing of root's by that.
    sed -i 's,^\[cluster\],&\nstate_dir = /etc/planted,; /^state_dir/d' $COPY
    run sregion status --offline
    [[ $output == *"$NOTICE"* && ! -e /etc/planted ]]
}
