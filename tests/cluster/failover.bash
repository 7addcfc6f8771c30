# Helpers for the tests of failover and closures. Load after power.bash.

# ran_in JOB REGION
ran_in() {
    [[ $(job_field "$1" NodeList) == htc-$2-* ]]
}

# cool_off_is POOL-REGION CLASS SECONDS
cool_off_is() {
    jq -e ".value | .class == \"$2\" and .length == $3" "/var/lib/sregion/closure-$1.json"
}
