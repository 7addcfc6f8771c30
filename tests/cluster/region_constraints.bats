# --region together with what else narrows a job's nodes: reservations, size, features, partitions.

load common
load jobs
load region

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
