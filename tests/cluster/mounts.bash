# Helpers for the tests of jobs with mounts. Load after jobs.bash.

# What the nodes see as /srv/home/shares, and root's secrets beside it.
SHARES=/home/shares
SECRETS=/home/secrets

# define_mounts <<SECTIONS
define_mounts() {
    mkdir -p "$SHARES"
    install -d -m 700 "$SECRETS"
    sed -i 's/^idle_time = .*/idle_time = 10m/' /etc/slurm/sregion.conf
    cat >>/etc/slurm/sregion.conf
    testbed configure
}

# bind_section NAME [LINE...]: makes a share of user1's that holds its own name, and prints its section.
bind_section() {
    install -d -o user1 -g user1 "$SHARES/$1"
    echo "$1" >"$SHARES/$1/name"
    printf '%s\n' "[mount $1]" 'type = bind' "source = /srv/home/shares/$1" "${@:2}"
}

# serve_webdav DIRECTORY PORT: to anybody, until the sandbox ends.
serve_webdav() {
    start_server rclone serve webdav "$1" --addr="10.0.0.4:$2" --dir-cache-time=0s --config= \
        >"/var/log/webdav-$2.log" 2>&1
    wait_until rclone --config= --retries=1 lsf "$(webdav_source "$2")"
}

# webdav_source PORT
webdav_source() {
    echo ":webdav,url='http://10.0.0.4:$1':"
}

# Nothing of the job is left on any of its nodes: no file, namespace, secret or process.
is_gone_everywhere() {
    local node left
    for node in $(job_nodes "$1"); do
        left=$(azsim exec "$node" find /mnt/sregion /var/lib/sregion-node /run -name "$1" -o -name "$1.*")
        left+=$(azsim exec "$node" ps -e -o stat=,comm= | awk '!/^Z/ && / (rclone|sregion-warden)$/')
        [[ -z $left ]] || { echo "$node: $left" >&2 && return 1; }
    done
}

# ended_with JOB STATUS
ended_with() {
    finish "$1" FAILED
    scontrol show job "$1" | grep " ExitCode=$2:0"
}

# has_event JOB KIND PATTERN
has_event() {
    sregion events --json --job "$1" | jq --raw-output '.events[] | "\(.kind) \(.node) \(.text)"' |
        grep -e "$2" | grep -e "$3"
}

mount_log() {
    on_node "$1" cat /var/log/sregion-mounts.log
}
