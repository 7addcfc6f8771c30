# Helpers that run one script as user1 twice: on the bare home, and as a job in the cached mode.

load ../cluster/common
load ../cluster/jobs

setup_file() {
    keep_idle_nodes
}

# run_both <<SCRIPT: in the new directories "bare" and "cached". What the script prints goes to
# bare.out and cached.out, and must be the same. Sets SPOOLED to the bytes that took the spool.
run_both() {
    local job
    write script 'set -eu -o pipefail' "$(cat)"
    as_user mkdir bare cached
    job=$(remote <<'END'
[[ $(findmnt -no FSTYPE -T . | tail -n 1) == fuse.sregion ]]
cd cached
printed=$(bash ../script) || { echo "$printed" && false; }
pause
echo "$printed" >../cached.out
END
    )
    as_user bash -c 'cd bare && bash ../script >../bare.out'
    wait_until -t 300 is_paused_or_gone "$job"
    if is_paused "$job"; then
        read_spooled_bytes "$job"
        proceed "$job"
    fi
    finish "$job"
    diff bare.out cached.out
    run -1 grep '^sregion' "slurm-$job.out"
}

is_paused_or_gone() {
    is_paused "$1" || job_is_gone "$1"
}

# The end of the log is the table's second number; see docs/dev/staging-formats.md.
read_spooled_bytes() {
    SPOOLED=$(on_node "$1" find /var/lib/sregion-node -name spool.table \
        -exec od -An -tu8 -j8 -N8 {} \;)
    echo "$((SPOOLED)) bytes took the spool"
}

# describe DIRECTORY [FIND_FORMAT]: each name's type, mode, owner, links, size and contents.
describe() (
    cd "$1" || return
    find . -mindepth 1 \( -type d -printf "%P/ %m %u:%g ${2:-}\n" \) \
        -o -printf "%P %y %m %u:%g %n %s %l ${2:-}\n" | LC_ALL=C sort
    find . -type f -exec cksum {} + | LC_ALL=C sort
)

# same_trees FIRST SECOND [FIND_FORMAT]
same_trees() {
    [[ -n $(ls -A "$1") ]]
    diff <(describe "$1" "${3:-}") <(describe "$2" "${3:-}")
}
