#!/usr/bin/env bats
# Who on a node reaches the simulator's metadata service, which gives out the node's token.
# sandbox: --conf tests/cluster/mount_kinds.conf

load mount_kinds

# shellcheck disable=SC2034
POLL_SECONDS=0.2
CONF=/etc/slurm/sregion.conf

setup_file() {
    sed -i 's/^max_nodes = .*/max_nodes = 8/' "$CONF"
    testbed configure
    cp "$CONF" "$BATS_FILE_TMPDIR/conf"
    cat >/home/ask <<'END'
#!/usr/bin/python3 -I
"""Asks for a token, plainly and then through a socket that is bound to the device."""
import socket
for device in b"", b"eth0":
    with socket.socket() as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
        try:
            link.connect(("10.0.0.11", 80))
        except ConnectionRefusedError:
            print("closed")
            continue
        link.sendall(b"GET /metadata/identity/oauth2/token?api-version=2018-02-01"
                     b"&resource=https://vault.azure.net HTTP/1.0\r\nMetadata: true\r\n\r\n")
        print("open" if b"access_token" in link.makefile("rb").read() else "no token")
END
    chmod 755 /home/ask
}

setup() {
    cp "$BATS_FILE_TMPDIR/conf" "$CONF"
    enter_new_directory
    node=htc-westus2-$BATS_TEST_NUMBER
}

a_job_finds_it() {
    [[ $(as_user srun --nodelist="$node" /home/ask) == "$1"$'\n'"$1" ]]
}

@test "with a mount's key in Key Vault, only root and system accounts get a token, also after a reboot" {
    a_job_finds_it closed
    [[ $(azsim exec "$node" /home/ask) == $'open\nopen' ]]
    [[ $(azsim exec "$node" setpriv --reuid=999 /home/ask) == $'open\nopen' ]]
    [[ $(azsim exec "$node" setpriv --reuid=1000 /home/ask) == $'closed\nclosed' ]]
    # The sandbox's reboot keeps the network's state, which a real one does not.
    azsim exec "$node" nft flush ruleset
    reboot_and_rejoin "$node"
    a_job_finds_it closed
}

@test "a mount that logs in as the node closes it too" {
    sed -i 's/^credentials = .*/credentials.westus2 = identity/' "$CONF"
    a_job_finds_it closed
}

@test "a node with no such mount is left as it is" {
    sed -i 's|^credentials = .*|credentials = /etc/key|' "$CONF"
    a_job_finds_it open
    [[ -z $(azsim exec "$node" nft list ruleset) ]]
}

@test "close_metadata = yes closes it with no such mount" {
    sed -i '/^credentials = /d' "$CONF"
    set_key node close_metadata yes
    a_job_finds_it closed
}

@test "close_metadata = no leaves it open" {
    set_key node close_metadata no
    a_job_finds_it open
}

@test "a node that cannot close it starts no slurmd" {
    a_job_finds_it closed
    azsim exec "$node" rm /usr/sbin/nft
    azsim reboot "$node"
    wait_until grep -r 'unhealthy: cannot close the metadata service.*install nftables' \
        "/var/log/sandbox/vms/$node"
    run ! azsim exec "$node" pgrep -x slurmd
}
