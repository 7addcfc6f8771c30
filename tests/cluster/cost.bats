# Prices, --region=cheapest, sregion cost and sregion metrics.

load common
load power

export KEEP_IDLE_NODES=yes
SOURCE=$BATS_TEST_DIRNAME/../..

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
    # A job that ended in the second of a sample is closed by the next one.
    wait_for_next_second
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

@test "metrics are clean under promtool, and keep odd text as text" {
    set_key cluster hourly_ceiling 0.3
    set_key 'pool htc' price 0.25
    power_up htc-westus2-1
    sregion reconcile
    scontrol create reservation=sregion-htc-eastus nodes='htc-eastus-[1-4]' users=root flags=maint,ignore_jobs start=now duration=10
    printf '{"format":1,"value":{"class":"quota","cause":"a \\"b\\" \\\\ }\\n\xc3\xa9\xff"}}' >/var/lib/sregion/closure-htc-eastus.json
    file=$BATS_TEST_TMPDIR/sregion.prom
    sregion metrics --output="$file"
    promtool check metrics <"$file"
    [[ $(stat --format=%U:%a "$file") == root:644 ]]
    for line in 'nodes{pool="htc",region="westus2",state="idle"} 1' 'vms{pool="htc",region="westus2",state="running"} 1' \
        'closed{pool="htc",region="eastus"} 1' 'closed{pool="hpc",region="eastus"} 0' 'cost_per_hour 0.25' 'ceiling_per_hour 0.3' \
        'ceiling_reached{pool="htc",region="westus2",limit="hourly"} 1' 'source_up{source="cloud"} 1' 'held_outputs 0'; do
        grep -Fx "sregion_$line" "$file"
    done
    grep -F 'class="quota",cause="a \"b\" \\ }\\x0aé?"} ' "$file"
    sregion metrics --json --offline | jq -e '.metrics[] | select(.name == "sregion_cost_per_hour").samples[0].value == 0.25'

    # The alerts and the manual go by the same names.
    while read -r name; do
        grep -q "^# TYPE $name " "$file"
    done < <(grep -o 'sregion_[a-z_]*' "$SOURCE/conf/sregion-alerts.yml")
    while read -r name; do
        grep -q "\`$name\`" "$SOURCE/docs/admin/metrics.md"
    done < <(sed -n 's/^# TYPE sregion_\([^ ]*\).*/\1/p' "$file")
}

@test "metrics outlast a source that fails, and a broken config with no good copy leaves their file alone" {
    file=$BATS_TEST_TMPDIR/sregion.prom
    azsim fault forbidden
    run -0 sregion metrics --output="$file"
    [[ $output == *'no metrics from the cloud: '*AuthorizationFailed* ]]
    grep -Fx 'sregion_source_up{source="cloud"} 0' "$file"
    grep '^sregion_nodes{' "$file"
    run ! grep '^sregion_vms{' "$file"
    run -1 as_user sregion metrics
    [[ $output == *"for root and Slurm's user" ]]
    ln -s "$file" "$file.link"
    run -1 sregion metrics --output="$file.link"
    cp "$file" "$file.before"
    set_key cluster hourly_ceiling lots
    forget_last_good_config
    run -1 sregion metrics --output="$file"
    [[ $output == *hourly_ceiling*'stays as it was' ]]
    cmp "$file" "$file.before"
}

@test "the example alerts are valid, and fire when they should" {
    promtool check rules --lint=all --lint-fatal "$SOURCE/conf/sregion-alerts.yml"
    promtool test rules "$BATS_TEST_DIRNAME/alerts.yml"
}
