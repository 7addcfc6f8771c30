# When a job gets the cached mode, when that writes through, and whose rights its daemon has.

load common
load jobs
load mounts
load cached

setup_file() {
    set_key 'pool hpc' workdir_mode cached
    set_key 'pool hpc' regions southcentralus
    set_key node software_paths '/home/apps, ~/opt/*'
    for user in user1 user2; do
        as_user -u $user sh -c "cd /home/$user; mkdir -p opt/tool; echo $user >opt/tool/name"
    done
    as_user sh -c 'head -c 20M /dev/zero >/home/user1/opt/tool/large'
    { bind_section results; bind_section reference 'read_only = yes'; } | define_mounts
}

# file_system_with SBATCH_OPTION...: the kind that the job's directory is on.
file_system_with() {
    local job
    job=$(remote "$@" <<<'findmnt --noheadings --output=FSTYPE --target=. | tail -n 1 >type')
    finish "$job" && [[ ! -s slurm-$job.out ]] && cat type && rm type
}

@test "in the home region a job gets it by its option or its pool, and not otherwise" {
    prints tmpfs file_system_with --region=southcentralus
    prints fuse.sregion file_system_with --region=southcentralus --workdir-mode=cached
    prints fuse.sregion file_system_with --region=southcentralus --partition=hpc
    prints tmpfs file_system_with --region=southcentralus --partition=hpc --workdir-mode=shared
}

@test "--stage-in copies to the scratch directory, and the job still works at home" {
    local job
    write data/in original
    job=$(remote --stage-in=data <<'END'
stat -fc %T . >type
cp "$SREGION_SCRATCH/data/in" seen
echo changed >"$SREGION_SCRATCH/data/in"
END
    )
    finish "$job"
    grep ^fuse type
    has seen original
    has data/in original
    [[ ! -s slurm-$job.out ]]
}

@test "a job that works in /tmp gets its output home, also if it asks for cached" {
    local mode job
    cd /tmp
    for mode in auto cached; do
        job=$(remote --workdir-mode=$mode <<<"echo found >from-tmp-$mode")
        finish "$job"
        has /home/user1/from-tmp-$mode found
        grep 'the output goes to "/home/user1"' "/home/user1/slurm-$job.out"
    done
}

@test "a writable mount makes the job write through, and a read-only one does not" {
    local job script='echo 1 >sample; pause; echo 2 >data; pause'
    job=$(paused_job --mount=reference <<<"$script")
    azsim fault home-down
    step_on "$job"
    [[ ! -e data ]]
    azsim clear
    proceed "$job"
    finish "$job"
    has data 2
    wait_until summary_of "$job"
    [[ $(summary_of "$job") != *through* ]]

    # The fault stops only what the daemon sends later.
    enter_new_directory
    job=$(paused_job --mount=results <<<"$script")
    azsim fault home-down
    step_on "$job"
    has data 2
    azsim clear
    proceed "$job"
    finish "$job"
    wait_until summary_of "$job"
    [[ $(summary_of "$job") == *'written through: the job can write to the mount "results"'* ]]
}

@test "the daemon has only the user's rights, and another user's job reaches nothing of it" {
    local job other node=htc-westus2-1 daemon script spool
    job=$(paused_job --nodelist=$node --mem=100 <<<'echo $$ >script; pause; echo secret >unsent; pause')
    wait_until test -s script
    daemon=$(daemon_of "$job") script=$(<script)
    run -0 azsim exec $node sh -c "cat /proc/$daemon/task/*/status | tr -s '\t ' ' ' | sort -u"
    [[ $(grep ^Uid: <<<"$output") == "Uid:$(printf " $(id -u user1)%.0s" 1 2 3 4)" ]]
    [[ $(grep ^Gid: <<<"$output") == "Gid:$(printf " $(id -g user1)%.0s" 1 2 3 4)" ]]
    [[ $(grep ^Groups: <<<"$output" | xargs) == "Groups: $(id -G user1)" ]]
    [[ $(grep -E '^Cap(Prm|Eff|Amb):' <<<"$output" | cut -d' ' -f2 | sort -u) == 0000000000000000 ]]

    # The daemon would read the file with user1's rights, so it must refuse others itself.
    in_mount() { azsim exec $node nsenter --mount --target="$script" runuser -u "$1" -- cat "$PWD/script"; }
    prints "$script" in_mount user1
    run -1 in_mount user2
    [[ $output == *'Permission denied' ]]

    cd /home/user2
    other=$(as_user -u user2 sbatch --parsable --region=westus2 --nodelist=$node --mem=100 --wrap \
        'echo ready; until [ -e /dev/shm/paths ]; do sleep 0.2; done
        for path in $(cat /dev/shm/paths); do head -c 1 $path || :; done')
    wait_until has "slurm-$other.out" ready
    azsim fault home-down
    step_on "$job"
    spool=$(azsim exec $node find /mnt/sregion /var/lib/sregion-node -path "*/$job/*" -name 'spool.*')
    azsim exec $node grep -q secret "$(grep 'log$' <<<"$spool")"
    azsim clear
    printf '%s\n' "$spool" "/proc/$script/cwd/unsent" "/proc/$script/root$OLDPWD/unsent" \
        "/proc/$daemon/fd/4" "$OLDPWD/script" | azsim exec $node sh -c 'cat >/dev/shm/new; mv /dev/shm/new /dev/shm/paths'
    finish "$other"
    prints 6 grep -c 'Permission denied$' "slurm-$other.out"
    proceed "$job"
    finish "$job"
    wait_until leaves_nothing "$job"
}

# copy_on NODE USER: the path of that user's copy of ~/opt/tool/name.
copy_on() {
    azsim exec "$1" sh -c "grep -lx $2 /mnt/sregion/software/$(id -u "$2")-*/*"
}

@test "each user's software is cached for their next job, where no job can reach it" {
    local user copy node=htc-westus2-1
    local on_node=(srun --region=westus2 --nodelist="$node")
    cd /home
    for user in user1 user2; do
        prints $user as_user -u $user "${on_node[@]}" cat $user/opt/tool/name
        copy=$(copy_on $node $user)
        run -1 as_user -u $user "${on_node[@]}" cat "$copy" user1/opt/tool/name user2/opt/tool/name
        prints 2 grep -c 'Permission denied$' <<<"$output"
    done
    # Only a job that reads the copy can see this.
    azsim exec $node sh -c 'echo COPY2 >"$0"' "$copy"
    prints COPY2 as_user -u user2 "${on_node[@]}" cat user2/opt/tool/name
    as_user -u user2 sh -c 'echo newer >/home/user2/opt/tool/name'
    prints newer as_user -u user2 "${on_node[@]}" cat user2/opt/tool/name
}

@test "the software cache gives way to --tmp, to a download, and to a job in another mode" {
    local job node=htc-westus2-1
    has_large_copy() { [[ $(azsim exec $node find /mnt/sregion/software -size +19M) ]]; }
    fill_cache() {
        as_user srun --region=westus2 --nodelist=$node cksum /home/user1/opt/tool/large
        has_large_copy
    }
    finish "$(remote --nodelist=$node <<<true)"
    azsim exec $node mount -o remount,size=200M /mnt
    truncate -s 125M "$SHARES/reference/input"
    fill_cache
    finish "$(remote --nodelist=$node --tmp=125M <<<'fallocate -l 125M $TMPDIR/big')"
    fill_cache
    finish "$(remote --nodelist=$node --stage-in=reference:input <<<true)"
    # The share's own namespace goes too, though the job ended without a mount.
    wait_until prints '' azsim exec $node ls /run/sregion-node/namespaces
    fill_cache
    job=$(paused_job --nodelist=$node --workdir-mode=shared <<<'fallocate -l 125M $TMPDIR/big; pause')
    wait_until eval '! has_large_copy'
    proceed "$job"
    finish "$job"
    azsim exec $node mount -o remount,size=4G /mnt
}

@test "on a node without /dev/fuse, auto is shared, and a job that asks for cached is told why not" {
    local job node=htc-westus2-1
    finish "$(remote --nodelist=$node <<<true)"
    azsim exec $node sh -c 'umount /dev/fuse; rm /dev/fuse'
    prints tmpfs file_system_with --nodelist=$node
    job=$(remote --nodelist=$node --workdir-mode=cached <<<'touch ran')
    finish "$job" FAILED
    grep 'no cached for .*cannot open /dev/fuse' "slurm-$job.out"
    [[ ! -e ran ]]
    wait_until leaves_nothing "$job"
}
