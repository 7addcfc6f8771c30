# A second slurmctld on the head node, with a sregion.conf of its own. Load after power.bash.

OTHER=/etc/slurm-other

other() {
    SLURM_CONF=$OTHER/slurm.conf "$@"
}

# start_other_cluster NAME: for ClusterName and for sregion.conf.
start_other_cluster() {
    install --directory --owner=slurm /var/spool/other /var/lib/other /var/log/other
    mkdir "$OTHER"
    cp /etc/slurm/{cgroup,local}.conf "$OTHER"
    sed -e "s/^ClusterName=.*/ClusterName=$1\nSlurmctldPort=7817/" \
        -e 's|/var/spool/slurmctld|/var/spool/other|; s|/run/slurmctld|/var/spool/other/slurmctld|' \
        -e '/^SlurmctldLogFile\|^JobCompLoc/s|/var/log/slurm|/var/log/other|' \
        /etc/slurm/slurm.conf >"$OTHER/slurm.conf"
    sed -e '/^controller =\|^state_dir =\|^log_file =/d' \
        -e "s|^name = sandbox|name = $1\nstate_dir = /var/lib/other\nlog_file = /var/log/other/log|" \
        "$CONF" >"$OTHER/sregion.conf"
    other sregion slurm-conf --offline --write --force
    other start_server slurmctld -D &>/var/log/other/out
    wait_until other scontrol ping
}

submit_to_other() {
    as_user env SLURM_CONF="$OTHER/slurm.conf" sbatch --parsable --region=westus2 "$@"
}
