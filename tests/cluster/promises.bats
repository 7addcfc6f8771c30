#!/usr/bin/env bats
# Odd files, odd names and neighbours. A job in westus2 sends by the stream, and one in the home
# region through the mount.

load common
load jobs
load held
load mounts

ODD=$'-a b,c:d\ne\tf\\x0a $(touch pwned);\'"`*\xff\xe9 '
# Slurm drops a backslash from an output file's path, and a comma ends an input.
NAME=${ODD//[\\,]/}

setup_file() {
    use_overlay
    use_stream_route
    bind_section private | define_mounts
}

# in_each_way SBATCH_OPTION... <<SCRIPT: runs it by both routes in both modes, each in a directory
# of its own that `prepare` fills and `verify` checks.
in_each_way() {
    local script top=$PWD jobs=() region mode job
    script=$(cat)
    for region in westus2 southcentralus; do
        for mode in overlay scratch; do
            as_user mkdir "$top/$region$mode$NAME"
            cd "$top/$region$mode$NAME" || return
            prepare
            jobs+=("$(remote --region=$region --workdir-mode=$mode "$@" <<<"$script")")
        done
    done
    for job in "${jobs[@]}"; do
        finish "$job"
    done
    for job in "$top"/*"$NAME"; do
        cd "$job" || return
        verify
        run ! grep -r 'slower mount' .
    done
}

@test "odd names of jobs, directories, inputs and output arrive as they are" {
    prepare() {
        write "./$NAME.in/$ODD" input
    }
    verify() {
        has "./$ODD.d/$ODD" input
        [[ $(readlink -- "$ODD.link" && echo .) == "$ODD"$'\n.' ]]
        [[ $(head -n 1 -- "$NAME.out") == said && $(cat -- "err$NAME") == complained ]]
        [[ $(find . -mindepth 1 -printf .) == ....... ]]
    }
    in_each_way --job-name="$NAME" --output=%x.out --error=err%x --stage-in="./$NAME.in" <<END
mkdir -- ${ODD@Q}.d
srun cp -- ${NAME@Q}.in/* ${ODD@Q}.d
ln -s -- ${ODD@Q} ${ODD@Q}.link
echo said
echo complained >&2
END
}

@test "links, pipes, sockets and set-id files change nothing of another user's" {
    local theirs=/home/theirs before
    install -d -o user2 -g user2 -m 777 "$theirs"
    install -o user2 -g user2 -m 666 /etc/hostname "$theirs/file"
    before=$(find "$theirs" -printf '%p %i %C@\n')
    prepare() {
        echo kept >foreign
        chown user2: foreign
    }
    verify() {
        [[ $(readlink to-directory) == "$theirs" && $(readlink to-secret) == /etc/shadow ]]
        [[ $(stat -c '%U %a' program) == 'user1 4755' && ! -e pipe && ! -e socket ]]
        has second-name own
        has foreign kept
        prints 2 grep -c 'stays behind' slurm-*.out
    }
    in_each_way <<END
ln -s $theirs to-directory
ln -s $theirs/file to-file
ln -s /etc/shadow to-secret
ln -s $theirs "\$TMPDIR/link"
ln -s $theirs /tmp/link
echo own >first-name
ln first-name second-name
install -m 4755 /bin/true program
mkfifo pipe
perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); bind(S, pack_sockaddr_un("socket")) or die'
echo mine >foreign || true
END
    prints "$before" find "$theirs" -printf '%p %i %C@\n'
}

@test "a directory that takes the place of the job's keeps its files" {
    write run/result old
    write run/input old
    write archive/result precious
    write archive/input precious
    local job
    job=$(remote --chdir=run --output="$PWD/slurm-%j.out" <<<'echo new >result; rm input; pause')
    wait_until is_paused "$job"
    as_user sh -c 'mv run run.old && ln -s archive run'
    proceed "$job"
    finish "$job"
    has archive/result precious
    has archive/input precious
    has archive/result.sregion-"$job"-* new
}

@test "root remounts nothing through a link that takes the place of the job's directory" {
    local job
    as_user mkdir run
    job=$(remote --chdir=run --output="$PWD/slurm-%j.out" --mount=private:ro \
        --stage-out-interval=1s <<'END'
pause
echo 1 >result
pause
touch "$SREGION_MOUNTS/private/written" || true
END
    )
    wait_until is_paused "$job"
    as_user sh -c "mv run run.old && ln -s /mnt/sregion/$job/mounts/private run"
    proceed "$job"
    wait_until on_node "$job" grep "job $job: .*$PWD/run" /var/log/sregion-node.log
    as_user sh -c 'rm run && mv run.old run'
    proceed "$job"
    finish "$job"
    has run/result 1
    [[ ! -e $SHARES/private/written ]]
}

@test "a tree that is too deep fails its job at once, and still comes home" {
    local job deep
    deep=$(printf 'd/%.0s' {1..600})
    job=$(remote <<<"mkdir -p $deep; echo 1 >$deep/low; echo 2 >high; touch .exitcode")
    ended_with "$job" 75
    [[ $(job_field "$job" Comment) == *'more than 256 directories deep'* ]]
    run ! on_node "$job" grep 'will try again' /var/log/sregion-node.log
    is_not_held "$job"
    is_cleaned_up "$job"
    has high 2
    [[ ! -e .exitcode && -e $(echo sregion-"$job"-*-withheld/.exitcode) ]]
    for piece in 2 1; do
        mv -T sregion-"$job"-*-deep/$piece "$(cat sregion-"$job"-*-deep/$piece.path)"
    done
    has "$deep/low" 1
}

@test "jobs of two users of one group cannot see each other's scratch, /tmp or mounts" {
    local job other
    job=$(remote --workdir-mode=scratch --mount=private <<'END'
chmod 777 . "$TMPDIR"
touch secret "$TMPDIR/secret" /tmp/secret /var/tmp/secret
test -e "$SREGION_MOUNTS/private/name"
pause
END
    )
    wait_until is_paused "$job"
    cd /home/user2
    other=$(sbatch --parsable --uid=user2 --gid=user1 --nodelist="$(job_nodes "$job")" \
        --region=westus2 --wrap "id -nu; id -ng; find /mnt /tmp /var/tmp /proc/*/cwd/ \
            /proc/*/root/mnt -name secret -o -name private 2>/dev/null
            ls /mnt/sregion/$job/work /mnt/sregion/$job/tmp /mnt/sregion/$job/mounts 2>/dev/null; true")
    finish "$other"
    prints $'user2\nuser1' grep -v '^sregion: ' "slurm-$other.out"
    proceed "$job"
    finish "$job"
}

@test "a job's environment steers neither root's code nor the step that collects" {
    write bin/ssh '#!/bin/sh' "touch $PWD/steered"
    as_user chmod +x bin/ssh
    as_user ln bin/ssh bin/rm
    local job
    job=$(remote --export="PATH=$PWD/bin:/usr/bin,SREGION_CONF=/dev/null,SREGION_SCRATCH=/etc,\
TMPDIR=/etc,SLURM_SREGION_SOLE_STEP=1,SLURM_SREGION_STEP_DIR=/etc/made" <<END
echo "\$SREGION_SCRATCH \$TMPDIR" >result
SLURM_SREGION_COLLECT=1 srun --task-prolog="$PWD/bin/ssh" /bin/true
pause
END
    )
    wait_until is_paused "$job"
    [[ ! -e result ]]
    proceed "$job"
    finish "$job"
    has result "/mnt/sregion/$job/work /mnt/sregion/$job/tmp"
    [[ ! -e steered ]]
    on_node "$job" test ! -e /etc/made
}

@test "no file system of the VM's own is taken for home" {
    local job node own
    job=$(remote <<<pause)
    wait_until is_paused "$job"
    on_node "$job" sh -ec 'mkdir /run/own /fast /faster; mount -t tmpfs -o mode=1777 tmpfs /run/own
        mount -t tmpfs -o mode=1777 tmpfs /fast; mount -t ramfs -o mode=1777 ramfs /faster'
    node=$(job_nodes "$job")
    proceed "$job"
    for own in /run/own /fast /faster; do
        job=$(remote --nodelist="$node" --chdir=$own <<<'echo 1 >result')
        finish "$job" FAILED
        grep 'would be lost with the VM' "slurm-$job.out"
    done
}

@test "an odd name stays text in the logs and in each report" {
    as_user mkdir -- "$ODD"
    cd -- "$ODD"
    local job report
    job=$(refused_job --job-name="=1+1$ODD" --output=/dev/null)
    for report in held "why $job" 'status --offline'; do
        # shellcheck disable=SC2086
        sregion $report --json | /usr/bin/python3 -c 'import json, sys
json.loads(sys.stdin.buffer.read())'
        # shellcheck disable=SC2086
        sregion $report >"$BATS_TEST_TMPDIR/text"
        run ! grep -a $'\t\|^e[^a-z]' "$BATS_TEST_TMPDIR/text"
    done
    on_node "$job" grep -aqF 'c:d\x0ae\x09f' /var/log/sregion-node.log
    run ! on_node "$job" grep -av '^20..-' /var/log/sregion-node.log
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
}
