# Dask, Snakemake, MPI and bubblewrap with default settings in a remote region. Home is far, so a
# message that did not wait for the job's files would overtake them.
# sandbox: --rtt 60

load common
load jobs

setup_file() {
    keep_idle_nodes
}

# A command that fails outside the cached mode.
IS_CACHED='findmnt -no FSTYPE -T . | tail -n 1 | grep -qx fuse.sregion'

@test "a Dask driver at home reads each file as soon as the task that wrote it returns" {
    write driver.py "$(cat <<'END'
import pathlib
from distributed import Client, LocalCluster, as_completed


def text_of(task, part):
    return f"{task} {part}\n" * 20000


def work(task):
    for part in range(4):
        pathlib.Path(f"out/{task}.{part}").write_text(text_of(task, part))
    return task


with LocalCluster(n_workers=0, host="10.0.0.4", scheduler_port=8786, protocol="tcp",
                  dashboard_address="10.0.0.4:8787") as cluster, Client(cluster) as client:
    client.wait_for_workers(2, timeout=200)
    for _, task in as_completed(client.map(work, range(12)), with_results=True):
        for part in range(4):
            assert pathlib.Path(f"out/{task}.{part}").read_text() == text_of(task, part)
        print(task)
    client.retire_workers(list(client.nthreads()), close_workers=True)
END
    )"
    as_user mkdir out
    local job
    job=$(remote -c2 <<END
$IS_CACHED
worker() {
    dask worker tcp://10.0.0.4:8786 --host "\$(hostname -I | cut -d' ' -f1)" --nthreads 2 \
        --no-nanny --no-dashboard --local-directory "\$PWD"
}
worker &
worker
wait \$!
END
    )
    as_user timeout 280 /usr/bin/python3 driver.py >tasks
    sort -n tasks | diff <(seq 0 11) -
    finish "$job"
    [[ $(find out -type f | wc -l) == 48 ]]
}

@test "a Snakemake head process in a job submits jobs, which find the files that it has just made" {
    write Snakefile "$(cat <<END
localrules: all, words

rule all:
    input: "total.txt"

rule words:
    output: "words.txt"
    shell: "printf '%s\\\\n' one two three >{output}"

rule count:
    input: "words.txt"
    output: "counts/{letter}.txt"
    shell: "grep -c {wildcards.letter} {input} >{output}; $IS_CACHED"

rule total:
    input: expand("counts/{letter}.txt", letter=["e", "o"])
    output: "total.txt"
    shell: "cat {input} >{output}; echo \$SREGION_REGION >>{output}"
END
    )"
    local job
    # With no wait for late files, a marker that came before an output would fail the workflow.
    # With CI=true, Snakemake looks for the markers each second and not every ten.
    job=$(remote --exclusive <<END
$IS_CACHED
CI=true snakemake --jobs 2 --latency-wait 0 --cluster 'sbatch --region=westus2'
END
    )
    wait_until -t 280 job_is_gone "$job"
    finish "$job"
    has total.txt 2 2 westus2
    wait_until prints "" squeue --all --noheader
    [[ $(find . -name 'slurm-*.out' | wc -l) == 4 && $(names) != *.sregion-* ]]
}

# run_mpi PROGRAM ARGUMENT...: on two nodes, with two ranks on each. Sets JOB.
run_mpi() {
    mpicc.mpich -o "$1" "$BATS_TEST_DIRNAME/$1.c"
    # The nodes share a kernel, so UCX would try shared memory between them.
    JOB=$(remote -N2 -n4 --ntasks-per-node=2 <<END
UCX_TLS=tcp,self mpirun.mpich sh -c '$IS_CACHED && exec ./$*'
END
    )
    finish "$JOB"
}

@test "MPI ranks on two nodes write a file each" {
    run_mpi allreduce met
    mapfile -t nodes < <(job_nodes "$JOB")
    [[ $(cat rank{0,1,2,3} | xargs) == "6 ${nodes[0]} 6 ${nodes[0]} 6 ${nodes[1]} 6 ${nodes[1]}" ]]
}

@test "MPI ranks on two nodes write one file through MPI-IO, and each reads all of it" {
    run_mpi mpi_io
    seq -f %06g 0 3999 | cmp - shared
    [[ $(cat read{0,1,2,3} | xargs) == '4000 4000 4000 4000' ]]
}

@test "bubblewrap with home bound sees the job's new files, and the job and home see its own" {
    local job
    job=$(remote <<END
for name in 1 2 3 4; do echo "outside \$name" >\$name; done
bwrap --unshare-all --uid 0 --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --bind "\$HOME" "\$HOME" \
    --bind . /work --chdir /work sh -ec '$IS_CACHED
    cat 4 3 >copy; echo inside >new; mv new moved; echo more >>"\$0/moved"
    stat -c %u copy >owner' "\$PWD"
cat copy moved owner >seen
END
    )
    finish "$job"
    has seen 'outside 4' 'outside 3' inside more 0
    has moved inside more
    [[ $(names) == '1 2 3 4 copy moved owner seen' && $(stat -c %U copy) == user1 ]]
}
