# What slurmctld makes of --mount, and of the events that nodes send it.

load common
load jobs

setup_file() {
    cat >>/etc/slurm/sregion.conf <<'END'
[mount ref]
type = bind
source = /usr/share
[mount west]
type = bind
source.westus2 = /usr/share
source.eastus = /usr/share
[mount lab]
type = bind
source = /usr/share
groups = user2
[mount paid]
type = bind
source = /usr/share
accounts = physics
END
    testbed add-node lab1
    build_report_event
}

held_job_field() {
    job_field "$(submit --hold --wrap true "${@:2}")" "$1"
}

refused() {
    run ! as_user sbatch --wrap true "$@"
}

@test "sbatch, srun and salloc show --mount in their help" {
    for command in sbatch srun salloc; do
        as_user "$command" --help | grep -F -e '--mount=NAME[:ro]'
    done
}

@test "an unknown mount is refused by name, with those that the user may have" {
    local refusal='sregion: unknown mount "reff"; you may have ref, west'
    refused --mount=ref,reff:ro
    [[ $output == *"$refusal"$'\n'* ]]
    run ! submit <<<$'#SBATCH --mount=reff\ntrue'
    [[ $output == *"$refusal"$'\n'* ]]
    run ! as_user srun --mount=reff true
    [[ $output == *"$refusal"$'\n'* ]]
    run ! as_user salloc --mount=reff true
    [[ $output == *"$refusal"$'\n'* ]]
    cd /home/user2
    run ! as_user -u user2 sbatch --account=physics --mount=reff --wrap true
    [[ $output == *"$refusal, lab, paid"* ]]
    run ! as_user -u user2 sbatch --mount=ref:rw --wrap true
    [[ $output == *'"ref:rw" is neither NAME nor NAME:ro'* ]]
}

@test "a misspelt mount in --stage-in is refused, and a file with a colon is not" {
    for command in 'sbatch --wrap' srun salloc; do
        read -r -a words <<<"$command"
        run ! as_user "${words[0]}" --stage-in=ref:doc,reff:x "${words[@]:1}" true
        [[ $output == *'reff:x: no such file, and unknown mount "reff"; you may have ref, west'* ]]
    done
    write a:b here
    write sub/c:d there
    first=$(submit --hold --stage-in=a:b,./later:x --wrap true)
    submit --hold --chdir=sub --stage-in=c:d --wrap true
    submit --dependency="afterok:$first" --stage-in=made:later --wrap true
    cloud_is '.vms == []'
}

@test "a mount for a group or an account is refused to others" {
    refused --mount=lab
    [[ $output == *'mount "lab" is only for members of group user2; you may have ref, west'* ]]
    refused --stage-in=lab:doc --export=NONE
    [[ $output == *'mount "lab" is only for members'* ]]
    refused --mount=paid --account=biology
    [[ $output == *'mount "paid" is only for jobs of account physics'* ]]
    refused --mount=paid
    submit --hold --mount=paid --account=physics --wrap true
    cd /home/user2
    scancel "$(as_user -u user2 sbatch --parsable --hold --mount=lab --wrap true)"
}

@test "a mount narrows the regions, and a clash with --region is refused" {
    [[ $(held_job_field Feature --mount=ref) == '[southcentralus|westus2|eastus]' ]]
    [[ $(held_job_field Feature --mount=ref,West:ro) == '[westus2|eastus]' ]]
    [[ $(held_job_field Feature --stage-in=west:doc) == '[westus2|eastus]' ]]
    [[ $(held_job_field Feature --stage-in=./a:b) == '[southcentralus|westus2|eastus]' ]]
    [[ $(held_job_field Feature --mount=west --region=southcentralus,eastus) == eastus ]]
    refused --mount=west --region=southcentralus
    [[ $output == *'--region allows southcentralus; mount "west" exists only in westus2, eastus'* ]]
    cloud_is '.vms == []'
}

@test "a job with a mount stays out of partitions that cannot give it" {
    local other
    other=$(sinfo --noheader --nodes=lab1 --format=%R | grep -vx 'htc\|hpc' | head -n 1)
    [[ $(held_job_field Partition --mount=ref --partition="$other,htc") == htc ]]
    refused --mount=ref --partition="$other"
    [[ $output == *'--mount needs a cloud pool'* ]]
}

@test "only root can add to the event history, and only admins read it" {
    run -1 as_user /home/report_event 77 forged
    [[ $output == *'Access/permission denied'* ]]
    sregion events --json | jq --exit-status '.events == []'
    /home/report_event 77 $'one\n"two"'
    sregion events --job 77 | grep -F 'mount-failed one\x0a"two"'
    sregion events --json --job 77 | jq --exit-status '[.events[].text] == ["one\n\"two\""]'
    sregion events --json --job 78 | jq --exit-status '.events == []'
    run -1 as_user sregion events
    [[ $output == *"the history is for root and Slurm's user"* ]]
    run -1 sregion events --job 7_1
    run -2 sregion events 77
}

@test "an event that cannot be stored is an error, and goes to slurmctld's log" {
    chmod 0 /var/lib/sregion
    run -1 /home/report_event 79 'the words'
    chmod 755 /var/lib/sregion
    [[ $output == *'cannot record an event'* ]]
    grep -F 'it was, for job 79: the words' "$(scontrol show config | sed -n 's/^SlurmctldLogFile *= //p')"
}

@test "a bad source keeps jobs from its mount alone, and slurm-conf refuses it" {
    cp /etc/slurm/sregion.conf "$BATS_TEST_TMPDIR/good"
    printf '%s\n' '[mount leaky]' 'type = rclone' 'source = :azureblob,key=hunter2:c' \
        '[mount local]' 'type = rclone' 'source = /home' >>/etc/slurm/sregion.conf
    testbed restart
    refused --mount=leaky
    [[ $output == *'mount "leaky" is unusable'*'a secret in the source'* && $output != *hunter2* ]]
    refused --stage-in=local:x
    [[ $output == *'mount "local" is unusable'*'type = bind'* ]]
    submit --hold --mount=ref --wrap true
    run -1 sregion slurm-conf --offline
    [[ $output == *'[mount leaky]: a secret in the source'* && $output != *hunter2* ]]
    sed -i '/^\[pool hpc\]/a mounts = local' /etc/slurm/sregion.conf
    testbed restart
    refused --partition=hpc
    [[ $output == *'mount "local" is unusable'* ]]
    submit --hold --partition=htc --wrap true
    cp "$BATS_TEST_TMPDIR/good" /etc/slurm/sregion.conf
}
