#!/usr/bin/env bats
# The real gcsfuse in whole jobs, against a server of the test's own, with its key in Key Vault.
# sandbox: --conf tests/cluster/mount_kinds.conf
# shellcheck disable=SC2016

load mount_kinds

# shellcheck disable=SC2034
POLL_SECONDS=0.2
BUCKETS=/srv/buckets
VAULT=https://keys.vault.azure.test/secrets

# key_of ACCOUNT
key_of() {
    jq -n --arg account "$1" --arg key "$(openssl genrsa 2048)" --arg url "http://$SERVER:81/token" \
        '{type: "service_account", client_email: $account, private_key: $key, token_uri: $url}'
}

# bucket NAME SOURCE [LINE...]. Hierarchical namespaces would need a gRPC server.
bucket() {
    define "$1" gcsfuse "$2" "${@:3}" \
        "options = custom-endpoint=http://$SERVER:${PORT:-81}/storage/v1/,enable-hns=false"
}

setup_file() {
    use_overlay
    plug_server_in
    mkdir -p "$BUCKETS"/{public/sub,private}
    /usr/bin/python3 "$BATS_TEST_DIRNAME/gcs_server.py" "$SERVER" 81 "$BUCKETS" \
        >/var/log/gcs.log 2>&1 3>&- &
    echo "$!" >"$BATS_FILE_TMPDIR/server"
    key_of reader@project.test | tee "$BATS_FILE_TMPDIR/key" | azsim secret right
    key_of stranger@project.test | azsim secret wrong

    bucket public gs://public/sub 'cache_size = 8M'
    bucket private private "credentials = $VAULT/right"
    bucket wrong-key private "credentials = $VAULT/wrong"
    bucket no-key private 'timeout = 3s'
    bucket no-secret private "credentials = $VAULT/absent"
    bucket absent absent
    PORT=82 bucket closed public 'timeout = 3s'
    define lustre lustre "$SERVER@tcp:/lustrefs"
    define blob blobfuse2 "https://$SERVER/container" "credentials = $VAULT/right"
    start_node
    wait_until bash -c ": </dev/tcp/$SERVER/81"
}

teardown_file() {
    kill "$(<"$BATS_FILE_TMPDIR/server")"
}

setup() {
    enter_new_directory
}

teardown() {
    [[ $BATS_TEST_COMPLETED || $BATS_TEST_SKIPPED ]] || { show_logs && tail /var/log/gcs.log; }
    scancel --user=user1
}

need_gcsfuse() {
    command -v gcsfuse >/dev/null || skip "gcsfuse is not installed"
}

@test "a job reads more than its cache holds, and writes to a private bucket" {
    need_gcsfuse
    for name in a b c d; do head -c 5M /dev/urandom >"$BUCKETS/public/sub/$name"; done
    head -c 20M /dev/urandom >"$BUCKETS/public/sub/large"
    job=$(submit_to "$ONE" --mount=public:ro,private <<'END'
cat "$SREGION_MOUNTS"/public/* >"$SREGION_MOUNTS/private/all"
touch "$SREGION_MOUNTS/public/new" 2>refusal || true
grep gcsfuse /proc/mounts >mounts
stat -c '%U %a' "$SREGION_MOUNTS/private/all" >owner
cat /proc/self/environ /proc/[0-9]*/cmdline >seen || true
grep -rhs '' /run/sregion-node /etc/sregion >>seen || true
pause written
END
    )
    paused_at "$job" written
    run -0 azsim exec "$ONE" find /mnt -path '*gcsfuse-file-cache/public/*' -type f -size +1k
    ((${#lines[@]} == 1))
    secret=$(jq -r .private_key "$BATS_FILE_TMPDIR/key" | sed -n 5p)
    node_has "$secret"
    resume "$job"
    finish "$job"
    cat "$BUCKETS"/public/sub/* | cmp - "$BUCKETS/private/all"
    grep -q 'Read-only file system' refusal
    [[ $(grep -c 'nosuid,nodev' mounts) == 2 ]]
    holds owner 'user1 700'
    grep -qa -- --key-file seen
    run -1 grep -rlF -- "$secret" . /var/log /var/lib/sregion
    run -1 node_has "$secret"
    run -1 pgrep -x gcsfuse
}

@test "each of gcsfuse's failures has its cause" {
    need_gcsfuse
    fails_with wrong-key 'wrong key' invalid_grant
    fails_with no-key 'no answer in 3 s (private); check the server and the credentials'
    fails_with absent 'no such share (absent)'
    fails_with closed 'port 82 is blocked or closed'
    run -1 pgrep -x gcsfuse
}

@test "a secret that Key Vault lacks is named" {
    need_gcsfuse
    fails_with no-secret "cannot read the secret \"$VAULT/absent\""
}

@test "a helper that the image lacks is named" {
    azsim exec "$ONE" rm -f /sbin/mount.lustre /usr/{,local/}bin/blobfuse2
    fails_with lustre 'the helper mount.lustre is not installed'
    fails_with blob 'the helper blobfuse2 is not installed'
}
