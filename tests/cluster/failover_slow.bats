# Starts that hang or are forbidden, and bad nodes that cannot be deleted.

load common
load power

export KEEP_IDLE_NODES=yes

moves_to_eastus() {
    local job
    job=$(submit --no-requeue --region=westus2,eastus --wrap=true)
    wait_until note_is "$job" "sregion: moved: * $1*"
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    finish "$job"
    [[ $(job_field "$job" NodeList) == htc-eastus-* ]]
}

@test "a job does not sit out a region's throttle that is longer than resume_timeout" {
    azsim set throttle_retry_after=1200
    azsim fault compute-throttle --method PUT --region westus2
    moves_to_eastus '(transient: OperationNotAllowed'
}

@test "a VM that stays in the making is given up before Slurm would end its job" {
    set_key cluster resume_timeout 8s # only sregion sees this
    azsim set provision_delay=600
    azsim fault no-boot --count 1
    job=$(submit --no-requeue --region=westus2 --wrap=true)
    wait_until has_sent PUT virtualMachines
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    wait_until note_is "$job" 'sregion: moved: * (boot: its VM is still being made*'
    finish "$job"
    wait_until cloud_is '.vms | length == 1'
}

@test "a missing right is reported with its fix, and asked for once" {
    azsim fault forbidden --method PUT --region westus2
    moves_to_eastus '(config: AuthorizationFailed: '
    logged 'cannot start \(config\): AuthorizationFailed: .*azure-role'
    (($(count PUT virtualMachines/htc-westus2) == 1))
}

@test "VMs that Azure cannot provision count against the image" {
    azsim fault provisioning-fails --region westus2
    moves_to_eastus '(boot: OSProvisioningTimedOut'
    jq -e '.value.class == "boot"' /var/lib/sregion/closure-htc-westus2.json
    (($(count PUT virtualMachines/htc-westus2) == 3))
}

@test "a bad node whose VM may not be deleted is not counted again by each reconcile" {
    power_up htc-westus2-1
    azsim fault forbidden --method DELETE
    scontrol update nodename=htc-westus2-1 state=power_down_force reason='sregion: unhealthy: fan'
    wait_until logged 'cannot delete the VM'
    wait_until programs_are_done
    for _ in 1 2 3; do
        run -1 sregion reconcile
    done
    [[ -z $(closures) ]]
    azsim clear
    sregion reconcile
    cloud_is '.vms == []'
}

@test "a queued job that may not be requeued outlives a broken config" {
    job=$(submit --hold --no-requeue --wrap=true)
    set_key 'pool htc' sizee 1
    forget_last_good_config
    scontrol release "$job"
    wait_until logged 'no VM was deleted'
    job_is "$job" PENDING
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    sregion reconcile
    finish "$job"
    [[ $(job_field "$job" Requeue) == 0 ]]
}
