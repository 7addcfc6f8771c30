# --region, through the real sbatch, srun, salloc and slurmctld.

load common
load jobs

setup_file() {
    # A node that is powering down would send a job to its next region.
    sed -i 's/^idle_time = .*/idle_time = 1h/' /etc/slurm/sregion.conf
    testbed configure
    testbed add-node lab1 lab2
    cp /etc/slurm/sregion.conf "$BATS_FILE_TMPDIR"
}

# Runs a job, and prints where, as POOL-REGION. (sbatch --test-only ignores a bracket's order.)
runs_in() {
    local job
    job=$(submit --wrap true "$@") && finish "$job" &&
        job_nodes "$job" | sed 's/-[0-9]*$//' | sort -u | paste -sd' '
}

held_job_field() {
    job_field "$(submit --hold --wrap true "${@:2}")" "$1"
}

refused() {
    run ! as_user sbatch --wrap true "$@"
}

@test "sbatch, #SBATCH, srun and salloc all take --region" {
    finish "$(submit --region=eastus -o option.txt --wrap 'echo $SREGION_REGION $(hostname)')"
    grep -x 'eastus htc-eastus-.' option.txt
    finish "$(submit -o line.txt <<<$'#SBATCH --region="West US 2"\necho $SREGION_REGION')"
    grep -x westus2 line.txt
    [[ $(as_user srun --region=EastUS printenv SREGION_REGION) == eastus ]]
    [[ $(as_user salloc --quiet --region=westus2 srun printenv SREGION_REGION) == westus2 ]]
    as_user sbatch --help | grep -e '--region='
}

@test "a list is tried in its order, and any or nothing in the pool's" {
    [[ $(runs_in --region=eastus,westus2) == htc-eastus ]]
    [[ $(runs_in --region=westus2,eastus) == htc-westus2 ]]
    [[ $(runs_in --region=any) == htc-southcentralus ]]
    [[ $(runs_in) == htc-southcentralus ]]
    [[ $(runs_in -p hpc) == hpc-westus2 ]]
}

@test "a job in a reservation keeps its order of regions, in the partition that the reservation brings" {
    local name
    reserve() { scontrol create users=user1 start=now duration=60 reservation="$1" "${@:2}"; }
    reserve plain nodes='htc-westus2-[3-4],htc-eastus-[3-4]'
    reserve large partition=hpc nodes=hpc-westus2-4,hpc-eastus-4
    reserve lab partition=onprem nodes=lab2
    [[ $(runs_in --reservation=plain --region=westus2,eastus) == htc-westus2 ]]
    [[ $(runs_in --reservation=plain --region=eastus,westus2) == htc-eastus ]]
    [[ $(runs_in --reservation=plain --nodes=2) == htc-westus2 ]]
    [[ $(runs_in --reservation=large --region=westus2) == hpc-westus2 ]]
    [[ $(as_user srun --reservation=plain --region=westus2,eastus printenv SREGION_REGION) == westus2 ]]
    finish "$(submit -o line.txt <<<$'#SBATCH --reservation=plain --region=westus2,eastus\nhostname')"
    grep -x 'htc-westus2-[34]' line.txt
    [[ $(as_user srun --reservation=lab hostname) == lab2 ]]
    for name in plain large lab; do wait_until scontrol delete reservation=$name; done
}

@test "a job that does not fit into its first region takes the next, whole" {
    local blocker job
    blocker=$(remote -p hpc -N3 --exclusive <<<pause)
    wait_until job_is "$blocker" RUNNING
    job=$(submit -p hpc -N2 --exclusive --wrap 'srun printenv SREGION_REGION')
    finish "$job"
    [[ $(grep -cx eastus "slurm-$job.out") == 2 ]]
    job=$(submit -p hpc -N2 --exclusive --region=westus2 --wrap true)
    wait_until prints Resources job_field "$job" Reason
    job_is "$job" PENDING
    proceed "$blocker"
    finish "$job"
    [[ $(job_field "$job" NodeList) == hpc-westus2-* ]]
}

@test "no job spans regions, whatever it asks for" {
    refused -N5
    refused -N5 --region=westus2,eastus
    refused -N5 --constraint='westus2|eastus'
    refused -N2 --nodelist=htc-eastus-1,htc-westus2-1
    refused --region=westus2,southcentralus --nodelist=htc-eastus-1
    [[ $(runs_in -N3 --nodelist=htc-eastus-4) == htc-eastus ]]
}

@test "the user's constraint holds together with the region" {
    local constraint
    for constraint in large 'large&fast' large,fast 'small|large' '(small|large)&fast' \
        '[small|large]' 'fast&[small|large]' '(large&fast)|small' '[(large&fast)|small]' 'large*2'; do
        echo "$constraint"
        [[ $(runs_in -p hpc --region=eastus --constraint="$constraint") == hpc-eastus ]]
        [[ $(runs_in -p hpc --region=eastus,westus2 -N3 --constraint="$constraint") == hpc-eastus ]]
        refused -p hpc -N5 --constraint="$constraint"
    done
    refused -p hpc --region=eastus --constraint=small
    refused -p hpc --constraint='small&fast'
    refused --region=eastus --constraint=westus2
    [[ $(runs_in --constraint=eastus) == htc-eastus ]]
    [[ $(runs_in --constraint='[eastus|westus2]') == htc-eastus ]]
    [[ $(held_job_field NumNodes --constraint='small*3') == 3 ]]
}

@test "--prefer does not lead out of the region" {
    local job
    job=$(submit --region=eastus --prefer=small --wrap true)
    finish "$job"
    [[ $(job_field "$job" NodeList) == htc-eastus-* ]]
}

@test "with several partitions, each region needs one pool that has it" {
    [[ $(runs_in -p hpc,htc --region=southcentralus) == htc-southcentralus ]]
    [[ $(held_job_field Partition -p hpc,htc --region=southcentralus) == htc ]]
    local job
    job=$(submit -p htc,hpc --region=eastus --constraint=large -N2 --wrap true)
    finish "$job"
    [[ $(job_field "$job" NodeList) == hpc-eastus-* ]]
}

@test "a job can list an on-premises partition beside a pool" {
    local local_job burst
    local_job=$(submit -p onprem,htc --region=eastus --nodelist=lab1,lab2 --exclusive --wrap 'sleep inf')
    wait_until job_is "$local_job" RUNNING
    burst=$(submit -p onprem,htc --region=eastus,westus2 -N2 --wrap true)
    finish "$burst"
    [[ $(job_field "$burst" NodeList) == htc-eastus-* ]]
}

@test "a change to a waiting job's features does not lead it out of its region" {
    local job moved
    job=$(submit --hold --region=westus2 --wrap 'touch ran')
    moved=$(submit --hold --region=westus2 --wrap true)
    as_user scontrol update job="$job" features='small&[eastus|southcentralus]'
    as_user scontrol update job="$moved" features=eastus
    as_user scontrol release "$job,$moved"
    finish "$job" CANCELLED
    [[ ! -e ran && $(job_field "$job" Comment) == *'a region that it had not asked for'* ]]
    finish "$moved"
    [[ $(job_field "$moved" NodeList) == htc-eastus-* ]]
}

@test "a wrong region is refused with those that would do" {
    refused --region=mars
    [[ $output == *'unknown region "mars"'*'choose from southcentralus, westus2, eastus'* ]]
    refused -p hpc --region=westus2,southcentralus
    [[ $output == *'no region "southcentralus" in partition hpc; choose from westus2, eastus, or use --partition=htc'* ]]
    run ! as_user srun --region=mars true
    [[ $output == *'choose from southcentralus'* ]]
    run ! as_user salloc --region=mars true
    [[ $output == *'choose from southcentralus'* ]]
    refused --region=any,eastus
    refused --region=
}

@test "a heterogeneous job is refused in a pool, and runs elsewhere" {
    refused -n1 : -n1
    [[ $output == *'heterogeneous jobs cannot run in partition htc'* ]]
    run ! as_user srun -p onprem -n1 : -p htc -n1 true
    [[ $output == *'heterogeneous jobs cannot run'* ]]
    as_user sbatch --wait -p onprem -n1 --wrap true : -p onprem -n1
}

@test "a job that a job submits does not inherit its options" {
    local job
    job=$(submit --region=southcentralus --stage-out=none --wrap 'sbatch --parsable -H -p hpc --wrap true')
    finish "$job"
    [[ $(job_field "$(head -n 1 "slurm-$job.out")" Feature) == '[westus2|eastus]' ]]
}

@test "jobs in other partitions pass untouched" {
    [[ $(held_job_field Feature -p onprem) == '(null)' ]]
    run --separate-stderr as_user srun -p onprem --region=westus2 sh -c 'echo "$PWD[$SREGION_SCRATCH]"'
    [[ $output == "${PWD}[]" && ${stderr:?} == *'--region has no effect in partition onprem'* ]]
}

@test "a broken or missing config stops the pools' jobs and no others" {
    echo 'colour = blue' >>/etc/slurm/sregion.conf
    forget_last_good_config # last_good.bats has the same with one
    for _ in running restarted; do
        refused
        [[ $output == *'sregion.conf:'*'unknown key "colour"'* ]]
        as_user srun -p onprem true
        testbed restart
    done
    rm /etc/slurm/sregion.conf
    refused
    testbed restart
    refused --region=westus2
    as_user srun -p onprem true
    cp "$BATS_FILE_TMPDIR/sregion.conf" /etc/slurm
    [[ $(runs_in --region=eastus) == htc-eastus ]]
}

@test "the default partition is Slurm's, not the config's" {
    scontrol update partition=onprem default=yes
    [[ $(held_job_field Feature) == '(null)' ]]
    refused --region=westus2
    [[ $output == *'default partition onprem is not; leave it out, or use --partition=htc'* ]]
    [[ $(held_job_field Feature --region=any 2>/dev/null) == '(null)' ]]
    scontrol update partition=htc default=yes
    [[ $(held_job_field Feature) == '[southcentralus|westus2|eastus]' ]]
}
