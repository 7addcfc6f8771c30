#!/usr/bin/env bats
# The sandbox itself. Its VMs run a script of the test's own, and no part of sregion.

load common

CHECKOUT=$BATS_TEST_DIRNAME/../..
VMS=Microsoft.Compute/virtualMachines

teardown() {
    azsim clear
    local name
    for name in $(azsim state | jq -r '.vms[].name'); do
        azsim request DELETE "$VMS/$name"
    done
    wait_until cloud_is '.vms == []'
}

# request_vm NAME [REGION]: its custom data mounts home and counts its own runs.
request_vm() {
    local script=$'#!/bin/sh\nmount --bind /srv/home /home\necho ran | tee -a /mnt/runs\n'
    azsim plant "$1" --region "${2:-westus2}" --custom-data "$script"
}

start_vm() {
    request_vm "$@"
    wait_until grep -q 'ended with status 0' "/var/log/sandbox/vms/$1/boot.log"
}

no_process_matches() {
    ! pgrep -f "$1"
}

# A sandbox within this one lets a test see all that the inner one leaves behind.
need_nesting() {
    if [[ $(stat -f -c %T /run/sandbox/host) == overlayfs ]]; then
        skip "the host's root is an overlay, and the kernel stacks only two"
    fi
}

footprint() {
    pgrep -c -x 'munged|slurmctld|python3'
    cat /proc/self/mountinfo
    ip -brief link | grep -v '^v'
    find /run /tmp /etc /var/log /var/lib/sregion -maxdepth 2 -not -path '/tmp/bats*' | sort
}

footprint_is() {
    diff <(echo "$1") <(footprint)
}

@test "the head node has users, tools, a system log and no route out" {
    [[ $(as_user -u user2 stat -c '%U %a' /home/user2) == "user2 700" ]]
    as_user which sregion azsim
    logger "hello from the head"
    wait_until grep -q "hello from the head" /var/log/syslog
    [[ -z $(ip route show default) ]]
    [[ $(stat -c %U /var/lib/sregion /var/log/sregion) == $'slurm\nslurm' ]]
}

@test "a VM has its own name, address, disks and files" {
    start_vm own
    [[ $(azsim exec own hostname) == own ]]
    [[ $(azsim exec own hostname -I) == "$(azsim state | jq -r '.vms[0].ip') " ]]
    [[ $(azsim exec own findmnt -no SIZE,PROPAGATION /mnt) == *"4G shared" ]]
    azsim exec own grep -q 'search .*internal.cloudapp.net' /etc/resolv.conf
    azsim exec own test ! -e /etc/slurm/slurm.conf
    [[ $(azsim exec own cksum /etc/munge/munge.key) == "$(cksum /etc/munge/munge.key)" ]]
    azsim exec own touch /tmp/own /etc/own /run/own /home/user1/own
    [[ ! -e /tmp/own && ! -e /etc/own && ! -e /run/own && -e /home/user1/own ]]
    azsim exec own sh -c 'cd /mnt && mkdir u w &&
        mount -t overlay -o lowerdir=/home/user1,upperdir=u,workdir=w none /media && ls /media/own'
}

@test "names resolve and packets flow between regions" {
    start_vm west westus2
    start_vm east eastus
    [[ $(getent hosts east) == 10.3.0.4* ]]
    azsim exec east timeout 60 /usr/bin/python3 -m http.server 8000 &>/dev/null 3>&- &
    wait_until azsim exec west bash -c ': </dev/tcp/east.private.example.net/8000'
    run ! azsim exec west getent hosts east
}

@test "each user reaches the head node from a VM by ssh, by name or address" {
    start_vm caller
    local ssh=(ssh -n -o BatchMode=yes -o StrictHostKeyChecking=yes) host
    for host in head.private.example.net 10.0.0.4; do
        [[ $(azsim exec caller runuser -u user1 -- "${ssh[@]}" "$host" 'echo $USER@$HOSTNAME') == user1@head ]]
    done
    [[ $(azsim exec caller runuser -u user2 -- "${ssh[@]}" 10.0.0.4 pwd) == /home/user2 ]]
    run ! azsim exec caller runuser -u user2 -- "${ssh[@]}" user1@10.0.0.4 true
    [[ $output == *"Permission denied"* ]]
}

@test "deleting a VM ends its processes and destroys its disks, and keeps its logs" {
    start_vm doomed
    azsim exec doomed setsid -f sleep 9876 &>/dev/null 3>&-
    azsim request DELETE "$VMS/doomed"
    wait_until cloud_is '.vms == []'
    no_process_matches '^sleep 9876'
    [[ -z $(ls /run/sandbox/disks) ]]
    grep -qx ran /var/log/sandbox/vms/doomed/boot.log
}

@test "a reboot keeps the disks, and does not run the custom data again" {
    start_vm again
    azsim exec again touch /etc/kept /run/lost
    azsim exec again setsid -f sleep 9875 &>/dev/null 3>&-
    azsim reboot again
    no_process_matches '^sleep 9875'
    wait_until grep -q '^init: .*/sregion-node ' /var/log/sandbox/vms/again/boot.log
    [[ $(azsim exec again cat /mnt/runs) == ran ]]
    azsim exec again test -e /etc/kept -a ! -e /run/lost
}

@test "no-boot leaves a running VM with nothing in it" {
    azsim fault no-boot --node hollow
    request_vm hollow
    wait_until cloud_is '.vms[0].state == "running"'
    run -1 azsim exec hollow true
    [[ $output == *"no running machine"* ]]
}

@test "home-down fails lookups in old and new VMs, until cleared" {
    start_vm old
    azsim fault home-down
    run ! azsim exec old ls /home/user1
    start_vm new
    wait_until azsim exec new findmnt -t fuse /home
    run ! azsim exec new ls /home/user1
    ls /home/user1
    azsim clear
    azsim exec old ls /home/user1
    azsim exec new ls /home/user1
}

@test "home-hang blocks lookups until cleared" {
    start_vm stuck
    azsim fault home-hang --node stuck
    run -124 azsim exec stuck timeout 1 ls /home/user1
    azsim clear
    azsim exec stuck ls /home/user1
}

@test "a static node runs jobs, also after a restart" {
    testbed add-node lab1
    testbed restart
    cd /home/user1
    [[ $(as_user srun --partition=onprem hostname) == lab1 ]]
}

@test "a command gets the caller's directory and input, and its status comes back" {
    need_nesting
    cd "$BATS_TEST_TMPDIR"
    local before
    before=$(footprint)
    run -42 "$CHECKOUT/contrib/sandbox" -- sh -c 'cat >copy; touch /etc/inner; exit 42' <<<hello
    [[ $(<copy) == hello ]]
    footprint_is "$before"
}

@test "a working directory among the system's logs is not written to" {
    need_nesting
    cd /var/log/slurm
    "$CHECKOUT/contrib/sandbox" -- touch inner
    [[ ! -e inner ]]
}

@test "a signal leaves nothing behind" {
    need_nesting
    cd "$BATS_TEST_TMPDIR"
    local before signal pid status
    before=$(footprint)
    for signal in INT KILL; do
        "$CHECKOUT/contrib/sandbox" -- sh -c "testbed add-node lab && touch $signal && sleep 600" \
            3>&- &
        pid=$! status=0
        wait_until test -e "$signal"
        kill -s "$signal" "$pid"
        wait "$pid" || status=$?
        [[ $(kill -l "$status") == "$signal" ]]
        wait_until footprint_is "$before"
    done
}

@test "a broken file shows sregion's own error, with its own line" {
    need_nesting
    cd "$BATS_TEST_TMPDIR"
    printf '[cluster]\n; a comment\nnaem = x\n' >broken.conf
    run -125 "$CHECKOUT/contrib/sandbox" --conf broken.conf -- true
    [[ $output == *broken.conf:3:*naem* ]]
}

@test "an admin's file gets a matching Azure, and points nowhere else" {
    need_nesting
    cd "$BATS_TEST_TMPDIR"
    cat >site.conf <<'END'
[Cluster]
Name = site
home_region = West Europe   ; a comment
dns_zone = hpc.site.example
controller = ctl.site.example
[azure]
subscription = 12345678-0000-0000-0000-000000000000
resource_group = Main
dns_resource_group = names
auth = client-secret
tenant = site.example
client_id = 87654321-0000-0000-0000-000000000000
client_secret_file = /etc/site/secret
management_endpoint = https://arm.site.example
[node]
identity = /subscriptions/s/resourceGroups/g/providers/p/userAssignedIdentities/nodes
munge_key = https://keys.vault.site.example/secrets/munge
home_source = nfs.site.example:/home
[region West Europe]
subnet = net/weu/compute
resource_group = europe
[pool p]
regions = westeurope
size = Standard_E8s_v5
max_nodes = 1
image = a:b:c:latest
cpus = 8
memory = 60G
END
    cat >inside <<'END'
set -ex
cp /etc/slurm/sregion.conf used.conf
scontrol update nodename=p-westeurope-1 state=power_up
timeout 60 sh -c 'until azsim exec p-westeurope-1 true; do sleep 0.2; done' 2>/dev/null
azsim state >state.json
END
    "$CHECKOUT/contrib/sandbox" --conf site.conf -- sh inside
    jq -e '.vms[0].resource_group == "europe" and .requests[0].service == "login"' state.json
    [[ $(grep site.example used.conf) == $'dns_zone = hpc.site.example\ntenant = site.example' ]]
}
