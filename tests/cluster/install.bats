# sandbox: --conf conf/sregion.conf
# What `make install` puts in place, on the example config.

load common
load jobs

plugin() {
    echo "$(dirname "$(cut -d' ' -f2 /etc/slurm/plugstack.conf)")/$1"
}

exported() {
    nm --dynamic --defined-only --format=just-symbols "$(plugin "$1")" | sort | paste -sd' '
}

# A fragment's settings, without the install prefix.
settings_in() {
    sed -E '/^(#|$)/d; s,[^ =:]*/(libexec|lib)/sregion,PREFIX,g; s,^PluginDir=[^:]*,PluginDir=,' "$1"
}

@test "the example config runs a job" {
    local job
    job=$(remote <<<'echo done >result')
    finish "$job"
    has result 'done'
}

@test "the main job runs" {
    "$BATS_TEST_DIRNAME/main-job"
}

@test "the example fragments are what the command prints for the example config" {
    local conf=$BATS_TEST_DIRNAME/../../conf
    diff <(settings_in "$conf/plugstack.conf") <(settings_in /etc/slurm/plugstack.conf)
    # The example is for 22.05, and later releases need less.
    local dropped=''
    ! slurm_is_at_least 23.02 || dropped+='/^PrivateData=/d;'
    ! slurm_is_at_least 23.11 || dropped+='s/Sockets=1 CoresPerSocket=2/Sockets=2 CoresPerSocket=1/;'
    ! slurm_is_at_least 23.11 || dropped+='s/,cloud_reg_addrs//; /NoAddrCache$/d; /^TreeWidth=/d'
    diff <(settings_in "$conf/sregion-slurm.conf" | sed "$dropped") \
        <(settings_in /etc/slurm/sregion-slurm.conf)
}

@test "the plugins export only Slurm's symbols" {
    [[ $(exported job_submit_sregion.so) == 'fini init job_modify job_submit plugin_name plugin_type plugin_version' ]]
    [[ $(exported spank_sregion.so) =~ ^((plugin_[a-z]+|spank_plugin_version|slurm_spank_[a-z_]+)\ ?)+$ ]]
}

@test "the plugins link neither libcurl nor c-ares" {
    run -0 ldd "$(plugin spank_sregion.so)" "$(plugin job_submit_sregion.so)"
    [[ $output == *libc.so* && $output != *curl* && $output != *cares* ]]
    run -1 grep --quiet libcurl.so "$(plugin spank_sregion.so)" "$(plugin job_submit_sregion.so)"
}

@test "what runs for every job starts without libcurl and libarchive" {
    local libexec
    libexec=$(dirname "$(sed -n 's/^ResumeProgram=//p' /etc/slurm/sregion-slurm.conf)")
    run -0 ldd "$libexec/sregion-step" "$libexec/sregion-ready-wait"
    [[ $output == *libc.so* && $output != *curl* && $output != *libarchive* ]]
    run -1 grep --quiet libcurl.so "$libexec/sregion-step" "$libexec/sregion-ready"
}

@test "with musl, the programs of each job's hooks load no library" {
    local libexec
    grep '^HOOK_CC = musl-gcc' "${SREGION_BUILD_DIR:-$BATS_TEST_DIRNAME/../../build}/Makefile" ||
        skip 'this build does not use musl'
    libexec=$(dirname "$(sed -n 's/^ResumeProgram=//p' /etc/slurm/sregion-slurm.conf)")
    run -0 readelf --program-headers "$libexec/sregion-ready" "$libexec/sregion-slurmstepd"
    [[ $output == *LOAD* && $output != *INTERP* ]]
}

@test "sregion explains itself and its errors" {
    run -0 sregion --help
    [[ $output == *slurm-conf* && $output == *held* ]]
    run -2 sregion slurm-conf --nonsense
    SREGION_CONF=/nowhere run -1 sregion slurm-conf
    [[ $output == 'sregion: cannot read "/nowhere": No such file or directory' ]]
}

@test "systemd accepts the units, and the timer's command repairs" {
    local units command
    units=$(dirname "$(plugin .)")/../systemd/system
    run -0 systemd-analyze verify --man=no --recursive-errors=no "$units"/sregion-*
    [[ $output != *sregion* ]]
    grep -x OnCalendar=minutely "$units/sregion-reconcile.timer"
    azsim plant htc-westus2-9 --region westus2 --tag sregion_cluster=hpc1 \
        --tag sregion_node=htc-westus2-9 --tag sregion_created=1
    wait_until cloud_is 'any(.vms[]; .name == "htc-westus2-9" and .state == "running")'
    read -r -a command < <(sed -n 's/^ExecStart=//p' "$units/sregion-reconcile.service")
    env --ignore-environment "${command[@]}"
    cloud_is 'all(.vms[]; .name != "htc-westus2-9")'
}

@test "max_cores bounds a pool's nodes in each region" {
    (($(sinfo --noheader --Node --partition=htc --format=%N | grep -c westus2) == 64 / 2))
}
