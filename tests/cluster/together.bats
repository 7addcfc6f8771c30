# Large resumes, and large suspends, that run at once. The VMs run nothing.

load common
load power

FIRST='htc-westus2-[1-8]'
SECOND='htc-eastus-[1-8]'

setup_file() {
    set_key 'pool htc' max_nodes 9
    set_key 'pool htc' idle_time 1h
    set_key cluster resume_timeout 10m
    set_key cluster capacity_wait 0s
    # slurmctld may ping nodes that were just forced down, and stalls on each name that is unknown.
    printf '127.0.0.1 %s\n' htc-{westus2,eastus}-{1..9} >>/etc/hosts
    testbed configure 3>&-
    azsim set guests=no
    cp "$CONF" "$BATS_FILE_TMPDIR/sregion.conf"
    azsim set | jq -r 'to_entries[] | "\(.key)=\(.value)"' >"$BATS_FILE_TMPDIR/settings"
}

# writers REGEX: how many processes logged such a line.
writers() {
    grep --extended-regexp "$1" "$LOG" | cut -d' ' -f2 | sort --unique | wc -l
}

all_have_addresses() {
    diff <(node_field "$FIRST,$SECOND" NodeAddr | sort) <(azsim state --compact --no-requests | jq -r '.vms[].ip' | sort)
}

# Until `azsim clear`, it is at work on one node.
keep_first_resume_busy() {
    azsim fault compute-throttle --method PUT --node htc-westus2-8
    ask_for "$FIRST"
    wait_until has_sent PUT htc-westus2-8 429
}

suspend_by_hand() {
    "$LIBEXEC/sregion-suspend" "$1" 3>&-
}

@test "a second resume hands its nodes to the first, and ends when they are done" {
    keep_first_resume_busy
    ask_for "$SECOND"
    wait_until logged 'htc-eastus-\[1-8\]: handed to the program that is running'
    wait_until bash -c '! pgrep --full "[s]region-resume htc-eastus"'
    (($(grep -c 'node=htc-eastus-.*VM created' "$LOG") == 8))
    azsim clear
    wait_until programs_are_done
    all_have_addresses
    (($(writers 'VM created') == 1 && $(count PUT virtualMachines 201) == 16))
    nothing_went_wrong
}

@test "it takes its nodes back when the first is killed, and no VM is made twice" {
    keep_first_resume_busy
    azsim fault compute-throttle --method PUT --node htc-eastus-8
    ask_for "$SECOND"
    wait_until has_sent PUT htc-eastus-8 429
    logged 'handed to'
    wait_until pgrep --exact sregion-wait
    kill_program resume
    azsim clear
    wait_until programs_are_done
    logged 'node=htc-eastus-8 .*VM created'
    diff <(node_field "$SECOND" NodeAddr | sort) \
        <(azsim state --compact --no-requests | jq -r '.vms[] | select(.location == "eastus").ip' | sort)
    (($(count PUT virtualMachines/htc-eastus 201) == 8))
}

@test "a resume that has read a newer config works on its own" {
    keep_first_resume_busy
    set_key 'pool htc' size Standard_F4s_v2
    ask_for "$SECOND"
    wait_until cloud_is '[.vms[] | select(.size == "Standard_F4s_v2")] | length == 8'
    (($(writers 'creating a') == 2))
}

@test "each suspend has its own exit status and message" {
    plant_ours htc-westus2-1
    plant_ours htc-westus2-9
    azsim fault slow-delete --node htc-westus2-1
    suspend_by_hand "$FIRST" &
    first=$!
    wait_until has_sent DELETE htc-westus2-1
    suspend_by_hand "htc-westus2-9,$SECOND"
    cloud_is '.vms | map(.name) == ["htc-westus2-1"]'
    run suspend_by_hand "$SECOND,\$(no such)"
    [[ $status == 1 && $output == 'sregion-suspend: could not stop '?' of '*' nodes' ]]
    (($(grep -c 'handed to' "$LOG") == 2))
    azsim clear
    wait "$first"
    cloud_is_empty
}

@test "another user who has bound the leader's socket is given no nodes" {
    as_user python3 -c '
import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind(b"\0sregion/start/sandbox".ljust(108, b"\0"))
listener.listen()
print("listening", flush=True)
print("got", len(listener.accept()[0].recv(4096)))' >heard 3>&- &
    wait_until grep listening heard
    ask_for "$FIRST"
    wait_until cloud_is '.vms | length == 8'
    wait_until grep got heard
    grep -x 'got 0' heard
}
