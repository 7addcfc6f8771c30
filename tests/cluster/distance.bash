# The checks of the sandbox's round trip, for each kind of home. Load can only add to a time, so
# only lower bounds are tested; that a path is short is shown by its route.

load "${BASH_SOURCE[0]%/*}/common"

RTT_MS=60
FAR=htc-westus2-1 NEAR=htc-southcentralus-1

setup_file() {
    echo "SuspendExcNodes=$FAR,$NEAR" >>/etc/slurm/local.conf
    scontrol reconfigure
    cd /home/user1 || return
    as_user srun --nodelist="$FAR" true 3>&- &
    local far=$!
    as_user srun --nodelist="$NEAR" true
    wait "$far"
}

address_of() {
    azsim state --compact --no-requests | jq -r --arg name "$1" '.vms[] | select(.name == $name).ip'
}

# takes_round_trips COUNT NODE SCRIPT
takes_round_trips() {
    local microseconds
    # shellcheck disable=SC2016
    microseconds=$(azsim exec "$2" bash -ec 'began=${EPOCHREALTIME/./}; eval "$0" >&2
        echo $((${EPOCHREALTIME/./} - began))' "$3")
    echo "'$3' took $microseconds microseconds"
    ((microseconds >= $1 * RTT_MS * 1000))
}

remote_node_is_far() {
    takes_round_trips 1 "$FAR" ': </dev/tcp/10.0.0.4/22'
    takes_round_trips 1 "$FAR" ': </dev/tcp/10.0.0.4/6817'
    takes_round_trips 1 "$FAR" ": </dev/tcp/$(address_of "$NEAR")/6818"
    takes_round_trips 1 "$NEAR" ": </dev/tcp/$(address_of "$FAR")/6818"
}

each_new_file_takes_a_round_trip() {
    enter_new_directory
    chmod 711 /home/user1
    chmod 777 .
    takes_round_trips 20 "$FAR" "for name in {1..20}; do : >$PWD/\$name; done"
    [[ $(find . -type f | wc -l) == 20 ]]
}

home_region_is_near() {
    local far near
    far=$(address_of "$FAR") near=$(address_of "$NEAR")
    [[ $(ip route get "$far") == *"dev wan "* ]]
    [[ $(ip route get "$near") == *"dev br1 "* ]]
    [[ $(ip route get 10.0.0.4 from "$near" iif br1) == local* ]]
    [[ $(ip route get 10.0.0.11 from "$far" iif br2) == local* ]]
    [[ $(ip route get "$far" from 10.0.0.11) == *"dev br2 "* ]]
    [[ $(azsim exec "$NEAR" findmnt -no FSTYPE /home) == @(tmpfs|nfs4) ]]
}

files_arrive_whole() {
    local mode
    for mode in shared overlay; do
        enter_new_directory
        finish "$(submit --nodelist="$FAR" --workdir-mode="$mode" --wrap='mkdir d && seq 99999 >d/f &&
            chmod 640 d/f && touch -m -d @1000000000.5 d/f && ln -s f d/link')"
        [[ $(stat -c '%U %a %.1Y' d/f) == "user1 640 1000000000.5" ]]
        cmp d/link <(seq 99999)
    done
}
