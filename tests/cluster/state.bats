# The state directory when it is old, cut short or full, and a clock that jumps.

load common
load jobs
load held

STATE=/var/lib/sregion
LOG=/var/log/sregion/sregion.log

setup_file() {
    use_overlay
    sed -i -e 's/^idle_time = .*/idle_time = 10m/' -e 's/^\[node\]/&\nhold_time = 10m/' \
        /etc/slurm/sregion.conf
    testbed configure 3>&-
    mkdir -p $STATE
    mount -t tmpfs -o size=4M,mode=755,uid="$(id -u slurm)" state $STATE
}

cause_in() {
    sregion status --offline --json |
        jq --raw-output ".pools[] | select(.pool == \"htc\" and .region == \"$1\") | .closure.cause"
}

has_event() {
    sregion events --json | jq --exit-status "any(.events[]; .kind == \"$1\")" >/dev/null
}

@test "the files of an earlier release are taken up, as after an upgrade without a reboot" {
    local file
    for file in "$BATS_TEST_DIRNAME"/../data/state-417b6e5/controller/*.json; do
        # Their times count from a boot that is not this one.
        sed -E -e "s/\"boot\":\"[^\"]*\"/\"boot\":\"$(</proc/sys/kernel/random/boot_id)\"/" \
            -e 's/("(began_ms|next_ms|full_at)"):[0-9]+/\1:1/g' "$file" |
            install -o slurm -m 600 /dev/stdin "$STATE/${file##*/}"
    done
    scontrol create reservation=sregion-htc-eastus nodes='htc-eastus-[1-4]' users=root \
        flags=maint starttime=now duration=60
    [[ $(cause_in eastus) == 'OperationNotAllowed: '* ]]
    finish "$(remote <<<true)"
    # These can come after the job has left the queue, and the next test counts events.
    wait_until has_event vm-created
    wait_until has_event sent-home
    sregion reopen eastus
    run ! grep -E 'error:|warning:' $LOG
}

@test "files that are cut short are named, and cost no closure, VM or other event" {
    sregion close eastus --pool htc --reason works
    sregion reconcile
    local events file
    events=$(sregion events --json | jq '.events | length')
    for file in "$STATE"/*.json; do
        truncate --size=$(($(stat --format=%s "$file") / 2)) "$file"
    done
    truncate --size=-9 $STATE/events.jsonl
    sregion reconcile
    grep 'token.json in state_dir was cut short' $LOG
    grep 'closure-htc-eastus.json": it is cut short' $LOG
    [[ $(cause_in eastus) == works ]]
    cloud_is '.vms | length == 1'
    sregion reopen eastus
    run -0 --separate-stderr sregion events --json
    [[ ${stderr-} == *"passed over 1 of the history's lines"* ]]
    jq --exit-status ".events | length == $events and last.kind == \"reopened\"" <<<"$output"
}

@test "with a full disk a job still fails over and runs, and its events go to the logs" {
    find $STATE -type f -delete
    run ! dd if=/dev/zero of=$STATE/filler bs=4k
    azsim fault quota --region eastus
    job=$(submit --region=eastus,southcentralus --wrap='echo saved >result' --workdir-mode=scratch)
    finish "$job"
    has result saved
    grep 'cannot record an event: .*No space left on device; it was .*"refused"' $LOG
    wait_until grep -r "No space left on device; it was, for job $job: .*sent-home" /var/log/sandbox /var/log/slurm
    run -0 sregion status
    [[ $output == *'htc is closed in eastus'*"state directory \"$STATE\" is full"* ]]
    rm $STATE/filler
    sregion reconcile
    sregion status --json | jq --exit-status '.warnings == [] and .mismatches == []'
}

# shifted OFFSET COMMAND...: with the time of day moved, as by a wrong time server.
shifted() {
    FAKETIME=$1 FAKETIME_DONT_FAKE_MONOTONIC=1 \
        LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1) "${@:2}"
}

@test "a jump of the controller's clock past hold_time gives up no output" {
    job=$(refused_job)
    node=$(job_nodes "$job")
    scontrol update nodename="$node" state=down reason='Not responding'
    wait_until prints '' squeue --noheader --partition=sregion-held --states=running,completing
    sregion reconcile
    shifted +20m sregion reconcile
    grep -E "clock has jumped (1199|120[01]) s ahead" $LOG
    is_held "$job"
    has_vm "$node"
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
    scontrol update nodename="$node" state=resume
}
