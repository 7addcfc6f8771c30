# --stage-in=NAME:PATH in whole jobs.

load common
load jobs
load mounts

setup_file() {
    use_overlay
    mkdir -p "$SHARES"/{near,far}/set/deep
    seq 10000000 >"$SHARES/near/set/large"
    seq 300 | split --lines=1 - "$SHARES/near/set/deep/"
    echo near >"$SHARES/near/where"
    echo far >"$SHARES/far/where"
    truncate --size=1T "$SHARES/near/huge"
    install -m 600 /dev/stdin "$SHARES/near/private" <<<secret
    (cd "$SHARES/near" && find set -type f -exec sha256sum {} + >sums)
    serve_webdav "$SHARES/near" 8080
    define_mounts <<END
[mount ref]
type = bind
source = /srv$SHARES/far
source.westus2 = /srv$SHARES/near
[mount fuse]
type = rclone
source = $(webdav_source 8080)
[mount lab]
type = bind
source = /srv$SHARES/near
groups = user2
[mount broken]
type = bind
source = /srv$SHARES/none
END
}

# never_starts MESSAGE SBATCH_OPTION...
never_starts() {
    job=$(remote "${@:2}" <<<'touch started')
    finish "$job" FAILED
    grep -F -e "$1" "slurm-$job.out"
    [[ ! -e started ]]
    wait_until is_cleaned_up "$job"
}

@test "the nearest copy lands on local disk, beside inputs from home, and only changes go home" {
    write a:b plain
    write ref:where also-plain
    finish "$(remote --workdir-mode=scratch \
        --stage-in=ref:set/,a:b,./ref:where,ref:sums,REF:/where <<'END'
sha256sum --check --quiet sums
[[ $(stat --format=%U set/large) == user1 && $(cat a:b ref:where) == $'plain\nalso-plain' ]]
[[ -z $(ls "$SREGION_MOUNTS"/ref 2>/dev/null) ]]
echo changed >>where
END
    )"
    prints 'a:b ref:where where' names
    has where near changed
    has "$SHARES/near/where" near
}

@test "it works through a FUSE daemon, in an overlay, and with the share mounted too" {
    finish "$(remote --mount=ref --stage-in=fuse:set,ref:sums <<'END'
cd "$SREGION_SCRATCH"
sha256sum --check --quiet sums
cmp sums "$SREGION_MOUNTS/ref/sums"
END
    )"
    prints '' names
}

@test "each node of a job gets its copy" {
    finish "$(remote -N2 --workdir-mode=shared --stage-in=ref:where <<<'srun cat "$SREGION_SCRATCH/where" >seen')"
    has seen near near
}

@test "what does not fit, is missing or is not the user's to read fails the job before it starts" {
    never_starts '--stage-in needs 1048576M, but the local disk has room for' --stage-in=ref:huge
    never_starts 'ref/none": No such file or directory' --stage-in=ref:none
    never_starts 'ref/private": Permission denied' --stage-in=ref:private
}

@test "the node refuses a share that submit let through" {
    # sbatch sends along root's groups, which say nothing of user1's.
    finish "$(sbatch --parsable --uid=user1 --gid=user1 --region=westus2 --stage-in=lab:where \
        --wrap 'touch started')" FAILED
    grep -F 'mount "lab" is only for members of group user2' slurm-*.out
    [[ ! -e started ]]
}

@test "a failed mount is in the history after its VM has gone" {
    never_starts broken --stage-in=broken:x
    local node
    node=$(job_nodes "$job")
    scontrol update nodename="$node" state=power_down_force
    wait_until cloud_is "all(.vms[]; .name != \"$node\")"
    sregion events --job "$job" --json | jq --exit-status --arg node "$node" '.events |
        map(select(.kind == "mount-failed")) | length == 1 and (.[0] | .node == $node and .uid == 61001 and
        .pool == "htc" and .region == "westus2" and (.text | contains("shares/none")))'
}
