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

@test "the example fragments are what the command prints for the example config" {
    local conf=$BATS_TEST_DIRNAME/../../conf
    diff <(settings_in "$conf/plugstack.conf") <(settings_in /etc/slurm/plugstack.conf)
    diff <(settings_in "$conf/sregion-slurm.conf") <(settings_in /etc/slurm/sregion-slurm.conf)
}

@test "the plugins export only Slurm's symbols" {
    [[ $(exported job_submit_sregion.so) == 'fini init job_modify job_submit plugin_name plugin_type plugin_version' ]]
    [[ $(exported spank_sregion.so) =~ ^((plugin_[a-z]+|spank_plugin_version|slurm_spank_[a-z_]+)\ ?)+$ ]]
}

@test "the plugins link neither libcurl nor c-ares" {
    run -0 ldd "$(plugin spank_sregion.so)" "$(plugin job_submit_sregion.so)"
    [[ $output == *libc.so* && $output != *curl* && $output != *cares* ]]
}

@test "sregion explains itself and its errors" {
    run -0 sregion --help
    [[ $output == *slurm-conf* && $output == *held* ]]
    run -2 sregion slurm-conf --nonsense
    SREGION_CONF=/nowhere run -1 sregion slurm-conf
    [[ $output == 'sregion: cannot read "/nowhere": No such file or directory' ]]
}
