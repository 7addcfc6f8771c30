# The three kinds of auth, token refresh, and TLS.

load common
load power

GUID=11111111-1111-1111-1111-111111111111
TOKEN=/var/lib/sregion/token.json

# use AUTH: with a copy of the credential, which is then in $SECRET.
use() {
    SECRET=/etc/slurm/test-credential
    install --owner=slurm --mode=600 "/etc/slurm/azure-$1" "$SECRET"
    set_key azure auth "$1"
    set_key azure tenant $GUID
    set_key azure client_id $GUID
    set_key azure "${1/-/_}_file" "$SECRET"
    rm -f "$TOKEN"
}

comes_and_goes() {
    power_up htc-westus2-1
    power_down htc-westus2-1
    cloud_is_empty
    nothing_went_wrong
}

# refused_with TEXT: a start fails for that reason before any request reaches Resource Manager.
refused_with() {
    run -1 as_slurmctld resume 'htc-westus2-[1-4]'
    (($(grep -c "cannot start (config): .*$1" "$LOG") == 4 && $(count PUT .) == 0))
}

@test "a managed identity's token serves programs that start at once, and is private" {
    azsim set guests=no
    rm -f "$TOKEN"
    pids=()
    for number in 1 2 3 4; do
        as_slurmctld resume "htc-westus2-$number" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid"
    done
    # They share the listings too: none begins within a second of the last.
    requests GET 'networkInterfaces$' | jq -e '[.[].time] | length > 0 and (.[-1] - .[0]) > (length - 1) * 0.7 - 0.1'
    as_slurmctld suspend 'htc-westus2-[1-4]'
    (($(count GET oauth2/token) == 1))
    [[ $(stat --format='%a %U' "$TOKEN") == '600 slurm' ]]
}

@test "a client secret works, and reaches no log or request to Resource Manager" {
    use client-secret
    comes_and_goes
    (($(count POST oauth2/v2.0/token 200) == 1 && $(count GET oauth2/token) == 0))
    run -1 grep --recursive --fixed-strings -e "$(<"$SECRET")" -e "$(jq -er .value.token "$TOKEN")" \
        /var/log/sregion /var/log/syslog /var/log/slurm /var/log/sandbox/traffic.jsonl
}

@test "a federated token works, and its file is read again for each login" {
    use federated-token
    azsim set token_lifetime=4 boot_delay=8
    ask_for htc-westus2-1
    wait_until has_sent POST oauth2/v2.0/token 200
    (($(count POST oauth2/v2.0/token 400) == 0))
    echo rotated-to-something-wrong >"$SECRET"
    wait_until has_sent POST oauth2/v2.0/token 400
    cp /etc/slurm/azure-federated-token "$SECRET"
    wait_until programs_are_done
    wait_until cloud_is_empty
}

@test "tokens are renewed before they expire" {
    rm -f "$TOKEN"
    azsim set token_lifetime=6 boot_delay=9
    comes_and_goes
    (($(count GET oauth2/token) >= 3 && $(count GET . 401) == 0))
}

@test "a token that Azure refuses is replaced" {
    use client-secret
    comes_and_goes
    sed -i 's/"token":"/&revoked/' "$TOKEN"
    comes_and_goes
    (($(count PUT . 401) == 1 && $(count POST oauth2/v2.0/token) == 2))
}

@test "a wrong secret is reported, after one login for all of the nodes" {
    use client-secret
    echo wrong >"$SECRET"
    refused_with 'invalid_client.*AADSTS7000215'
    (($(count POST oauth2/v2.0/token) == 1))
}

@test "a secret that others can read is refused" {
    use client-secret
    chmod o+r "$SECRET"
    refused_with 'is open to other users'
    (($(count POST .) == 0))
}

@test "a certificate from an unknown authority is refused" {
    sed -i /^ca_file/d "$CONF"
    refused_with certificate
}

@test "a certificate for another name is refused" {
    address=$(address_of management.azure.test)
    echo "$address alias.azure.test" >>/etc/hosts
    set_key azure management_endpoint https://alias.azure.test
    refused_with 'certificate.*alias.azure.test'
}
