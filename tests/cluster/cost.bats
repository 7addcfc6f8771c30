# Prices, --region=cheapest and sregion cost.

load common
load power

export KEEP_IDLE_NODES=yes

# cost_is JQ_CONDITION OPTION...
cost_is() {
    sregion cost --json "${@:2}" >"$BATS_TEST_TMPDIR/cost.json"
    jq --exit-status "$1" "$BATS_TEST_TMPDIR/cost.json" || ! cat "$BATS_TEST_TMPDIR/cost.json"
}

cheapest() {
    job_field "$(submit --hold --region=Cheapest --wrap=true)" Feature
}

@test "--region=cheapest goes by the list, the config's own prices, and else the pool's order" {
    run --separate-stderr cheapest
    # shellcheck disable=SC2154
    [[ $output == '[southcentralus|westus2|eastus]' && $stderr == *'knows no price in southcentralus, '* ]]
    azsim fault prices-down --count 1
    sregion reconcile
    nothing_went_wrong
    as_user test -r /var/lib/sregion/prices.json
    [[ $(cheapest) == '[eastus|westus2|southcentralus]' ]]
    set_key 'pool htc' price.southcentralus 0.09
    [[ $(cheapest) == '[eastus|southcentralus|westus2]' ]]
}

@test "a VM's cost is split into boot, jobs and idle time, and outlasts Slurm's memory" {
    set_key 'pool htc' price.eastus 3600 # one for each second
    job=$(submit --region=eastus --account=$'=1+1;@"\xff' --wrap='sleep 2')
    finish "$job"
    seconds=$(($(date --date="$(job_field "$job" EndTime)" +%s) - $(date --date="$(job_field "$job" StartTime)" +%s)))
    cost_is ".rows[0] | .job == $job and .user == \"user1\" and .cost == $seconds" --by=job
    wait_until cost_is '.total.idle_cost > 0'
    sregion reconcile
    power_down "$(job_nodes "$job")"
    [[ $(ls /var/lib/sregion/usage/open) == '' ]]
    cost_is ".rows | length == 1 and (.[0] | .region == \"eastus\" and .job_cost == $seconds and .boot_cost > 0
             and .idle_cost > 0 and .cost == .job_cost + .boot_cost + .idle_cost)"
    grep "\"job\":$job," /var/lib/sregion/usage/jobs-*.jsonl
    cost_is '.rows == [] and .total.cost == 0' --start=now-2d --end=now-1d
    run sregion cost --by=user
    [[ ${lines[1]} == USER*TOTAL && ${lines[2]} == user1* && ${lines[3]} == '(no job)'* ]]
    run sregion cost --by=account --csv
    [[ ${lines[1]} == "\"'=1+1;'@\"\"?\","*,USD ]]
    run ! as_user sregion cost
    [[ $output == *"for root and Slurm's user"* ]]
}

@test "reconcile makes up for a lost ledger, and for a VM that went behind our back" {
    power_up htc-westus2-1
    rm -r /var/lib/sregion/usage
    sregion reconcile
    jq -e '.price == 0.09306 and .ready >= .began' /var/lib/sregion/usage/open/htc-westus2-1
    cp /var/lib/sregion/usage/open/htc-westus2-1 "$BATS_TEST_TMPDIR/record"
    power_down htc-westus2-1
    install --owner=slurm --mode=0600 "$BATS_TEST_TMPDIR/record" /var/lib/sregion/usage/open/htc-westus2-1
    sregion reconcile
    [[ $(ls /var/lib/sregion/usage/open) == '' ]]
}

@test "a bad period or key is refused" {
    for bad in --start=2026-02-30 --start=yesterday --end=now-5 --month=2026-13 --by=node --month=2001-01 \
        '--start=now --end=now-1h' '--json --csv'; do
        # shellcheck disable=SC2086
        run -1 sregion cost $bad
    done
    cost_is '.start % 86400 == 0' --month="$(date --utc +%Y-%m)"
    TZ=JST-9 cost_is '.start % 86400 == 15 * 3600' --start="$(date --date=-2days +%F)"
    TZ=JST-9 cost_is '.start % 86400 == 90' --start="$(date --date=-2days +%F)T00:01:30Z"
}
