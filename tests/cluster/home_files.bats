#!/usr/bin/env bats
# What delivery leaves of the files at home that a job changes, and of programs that use them.
# shellcheck disable=SC2016

load common
load jobs

# acl FILE access|default: user2 may read and write, and the owning group nothing.
acl() {
    as_user python3 - "$1" "$2" "$(id -u user2)" <<'END'
import os, struct, sys
entries = [(1, 7, 0), (2, 7, int(sys.argv[3])), (4, 0, 0), (16, 7, 0), (32, 0, 0)]
value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
os.setxattr(sys.argv[1], "system.posix_acl_" + sys.argv[2], value)
END
}

has_acl() {
    python3 -c 'import os, sys; os.getxattr(sys.argv[1], "system.posix_acl_access")' "$1"
}

@test "a change keeps a file's ACL, owner and links, and new files inherit the default ACL" {
    local mode name
    for mode in overlay scratch; do
        enter_new_directory
        for name in linked private large theirs closed/theirs old/a project/old; do
            write "$name" old
        done
        as_user ln linked twin
        as_user ln old/a old/b
        acl private access
        acl large access
        acl project default
        chown user2 theirs closed closed/theirs
        chmod 666 theirs closed/theirs
        finish "$(remote --workdir-mode=$mode --stage-in=linked,private,large,theirs,closed <<'END'
echo new | tee linked private theirs >closed/theirs
seq 300000 >large
rm -rf old
mkdir -p project/new
echo new >project/new/a
ln project/new/a project/b
END
        )"
        for name in twin private theirs closed/theirs project/b; do
            has "$name" new
        done
        has_acl private && has_acl large && has_acl project/b
        prints '770 770 660 770' xargs < <(stat -c %a private large project/b project/new)
        [[ $(stat -c %U theirs) == user2 && project/b -ef project/new/a && $(names) != *sregion* ]]
        [[ $mode == scratch || ! -e old ]]
    done
}

@test "a scratch job is told when it adds to an old file that it could not see" {
    local job
    write old before
    write staged before
    job=$(remote --workdir-mode=scratch --stage-in=staged <<<'echo line | tee -a old staged >>new')
    finish "$job"
    has old before line
    has staged before line
    prints '"old" was at home before the job' grep -o '"[a-z]*" was at home before the job' "slurm-$job.out"
}

@test "a writer at home loses no line to a script, an srun or steps side by side" {
    local mode options
    for mode in overlay scratch; do
        options="--region=westus2 --workdir-mode=$mode"
        as_user bash -ec "exec >>$mode; echo start
            sbatch --quiet --wait $options --wrap 'echo script >>$mode'; echo between
            srun $options sh -c 'echo srun >>$mode'; echo end"
        has "$mode" start script between srun end
    done
    write steps start
    as_user salloc --region=westus2 --workdir-mode=overlay -n2 bash -ec 'exec 3>>steps
        srun -n1 --overlap sh -c "touch /tmp/one; until [ -e /tmp/two ]; do sleep 0.1; done" &
        srun -n1 --overlap sh -c "until [ -e /tmp/one ]; do sleep 0.1; done
            echo step >>steps; touch /tmp/two"
        wait; echo end >&3'
    has steps start step end
}

@test "a job that reads a database does not disturb a program at home that has it open" {
    local journal
    for journal in delete wal; do
        as_user python3 - "$journal" <<'END'
import sqlite3, subprocess, sys
name = sys.argv[1]
db = sqlite3.connect(name, isolation_level=None)
db.executescript(f"pragma journal_mode={name}; create table t(i); insert into t values(1)")
read = f"python3 -c \"import sqlite3; sqlite3.connect('{name}').execute('select * from t')\""
subprocess.run(["sbatch", "--wait", "--region=westus2", "--workdir-mode=overlay", "--wrap", read], check=True)
db.execute("insert into t values(2)")
count = f"import sqlite3; assert len(sqlite3.connect('{name}').execute('select * from t').fetchall()) == 2"
subprocess.run([sys.executable, "-c", count], check=True)
END
    done
}

@test "--stage-out deletes nothing if it leaves anything out, and a typo in it costs no output" {
    write data.csv only
    write a,b input
    finish "$(remote --workdir-mode=overlay --stage-out='*.csv' <<<'wc -l data.csv >sum.csv; gzip data.csv')"
    has data.csv only
    finish "$(remote --workdir-mode=scratch --stage-in='a\,b' --stage-out=result <<<'mkdir results; cp a,b results')"
    [[ $(names) == 'a,b data.csv results results/a,b sum.csv' ]]
}

@test "on several nodes, all output goes home only if --stage-out matches on none" {
    local script='srun sh -c "touch rank\$SLURM_NODEID"'
    finish "$(remote -N2 --workdir-mode=scratch --stage-out=rank1 <<<"$script")"
    [[ $(names) == rank1 ]]
    enter_new_directory
    finish "$(remote -N2 --workdir-mode=scratch --stage-out=typo <<<"$script")"
    [[ $(names) == *'rank0 rank1'* ]]
}

@test "on several nodes, a job fails if output that matches no glob cannot go home" {
    local job
    as_user mkdir -m 755 out
    chown root out
    job=$(remote -N2 --workdir-mode=scratch --stage-out=typo <<'END'
srun sh -c '[ $SLURM_NODEID = 0 ] || { mkdir out; echo saved >out/state; }'
END
    )
    wait_until eval '! job_is "$job" PENDING && ! job_is "$job" CONFIGURING && ! job_is "$job" RUNNING'
    chown user1 out
    finish "$job" FAILED
    wait_until has out/state saved
}
