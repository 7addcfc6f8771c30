# Real programs: MPI, the script that people use without sregion, and Snakemake.

load common
load jobs

# The script's log has the node list and four host names, once each.
is_mpi_log() {
    [[ $(head -n 1 "$2") == "nodes: $(job_field "$1" NodeList)" ]]
    [[ $(grep -c '^hpc-westus2-.$' "$2") == 4 && $(grep -vc '^sregion: sent home' "$2") == 5 ]]
    diff <(job_nodes "$1") <(grep '^hpc-' "$2" | sort -u)
}

@test "a two-node MPI program runs on local disk" {
    mpicc.mpich -o allreduce "$BATS_TEST_DIRNAME/allreduce.c"
    local job
    # The nodes share a kernel, so UCX would try shared memory between them.
    job=$(remote -p hpc -N2 -n4 --ntasks-per-node=2 --stage-in=allreduce \
        <<<'UCX_TLS=tcp,self mpirun.mpich ./allreduce ~/met')
    finish "$job"
    mapfile -t nodes < <(job_nodes "$job")
    [[ $(cat rank{0,1,2,3} | xargs) == "6 ${nodes[0]} 6 ${nodes[0]} 6 ${nodes[1]} 6 ${nodes[1]}" ]]
}

@test "the by-hand script works as it is, from the home directory and from another" {
    shared_file examples/mpi-by-hand.sh
    local job directory
    for directory in "$PWD" /home/user1; do
        cd "$directory"
        job=$(as_user sbatch --parsable --region=westus2 <"$SHARED_FILE")
        finish "$job"
        is_mpi_log "$job" "/home/user1/slurm-$job.out"
        [[ -z $(find /home/user1 -name '*sregion-*') ]]
    done
}

@test "the job's own mv does not clash with a copy that has followed it home" {
    local job
    cd /home/user1
    job=$(remote --chdir=/tmp <<<'echo one; pause; echo two; mv slurm-$SLURM_JOB_ID.out $HOME; pause')
    wait_until has "slurm-$job.out" one
    proceed "$job"
    wait_until has "slurm-$job.out" one two
    proceed "$job"
    finish "$job"
    [[ $(grep -v 'sent home' "slurm-$job.out" | xargs) == 'one two' ]]
}

@test "the by-hand script works without its two marked lines" {
    shared_file examples/mpi-by-hand.sh
    local job
    job=$(grep -v '# by hand$' "$SHARED_FILE" | as_user sbatch --parsable --region=westus2)
    finish "$job"
    is_mpi_log "$job" "slurm-$job.out"
}

@test "a Snakemake workflow runs through sbatch in a remote region" {
    write words.txt one two three
    as_user tee Snakefile >/dev/null <<'END'
rule all:
    input: "total.txt"

rule count:
    input: "words.txt"
    output: "counts/{letter}.txt"
    shell: "grep -c {wildcards.letter} {input} >{output}; test $(stat -fc %T .) = overlayfs"

rule total:
    input: expand("counts/{letter}.txt", letter=["e", "o", "t"])
    output: "total.txt"
    shell: "cat {input} >{output}; echo $SREGION_REGION >>{output}"
END
    # With no wait for late files, a marker that came before an output would fail the workflow.
    # With CI=true, Snakemake looks for the markers each second and not every ten.
    as_user env CI=true timeout 280 snakemake --jobs 3 --latency-wait 0 \
        --cluster 'sbatch --region=westus2 --workdir-mode=overlay'
    has total.txt 2 2 2 westus2
    wait_until prints "" squeue --all --noheader
    [[ $(names) != *.sregion-* ]]
}
