# fio with verification, on the bare home and in the cached mode. Home is far, so that fio reads
# while its writes are still on their way.
# sandbox: --rtt 60

load suites

MIB=$((1 << 20))

# fio_verifies 'ENGINE...' OPTION...: each engine writes 2 MiB in order and 2 MiB at random, and
# reads them back. Then fio checks the job's files once more, at home.
fio_verifies() {
    local engine order engines=$1
    local counts='.jobs[] | [.jobname, .error, .write.total_ios, .read.total_ios]'
    local lines=('[global]' size=2M bsrange=512-32k verify=crc32c verify_fatal=1 verify_state_save=0
        randseed=1 fallocate=none "${@:2}")
    for engine in $engines; do
        for order in write randwrite; do
            lines+=("[$engine-$order]" "ioengine=$engine" "rw=$order")
            [[ $engine != libaio ]] || lines+=(iodepth=8)
            [[ $engine != mmap ]] || lines+=(bsrange=4k-32k)
        done
    done
    write jobs.fio "${lines[@]}"
    run_both <<<"LD_PRELOAD=${PRELOAD:-} fio --output-format=json ../jobs.fio | jq -c '$counts'"
    jq -se --arg engines "$engines" 'length == ($engines / " " | length) * 2 and
        all(.[1] == 0 and .[2] > 0 and .[3] == .[2])' cached.out
    as_user fio --directory=cached --verify_only --output-format=json jobs.fio | jq -c "$counts" |
        diff cached.out -
    jq -rs '"# \(length) jobs, \(map(.[2]) | add) blocks verified"' cached.out >&3
}

preload_truncation() {
    PRELOAD=$PWD/trunc.so
    cc -D_GNU_SOURCE -shared -fPIC -o "$PRELOAD" "$BATS_TEST_DIRNAME/suites_trunc.c"
}

@test "fio verifies files that it writes in place" {
    fio_verifies 'sync psync mmap libaio'
}

@test "fio verifies new files after it has closed them" {
    preload_truncation
    fio_verifies 'sync psync libaio' create_on_open=1
    ((SPOOLED > 11 * MIB))
}

@test "fio verifies new files while it is writing them" {
    preload_truncation
    fio_verifies 'sync psync libaio' create_on_open=1 verify_backlog=32
    ((SPOOLED > 2 * MIB))
}
