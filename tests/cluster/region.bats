# --region, through the real sbatch, srun, salloc and slurmctld.

load common
load jobs
load region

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

@test "no job spans regions, whatever it asks for" {
    refused -N5
    refused -N5 --region=westus2,eastus
    refused -N5 --constraint='westus2|eastus'
    refused -N2 --nodelist=htc-eastus-1,htc-westus2-1
    refused --region=westus2,southcentralus --nodelist=htc-eastus-1
    [[ $(runs_in -N3 --nodelist=htc-eastus-4) == htc-eastus ]]
}

@test "--prefer does not lead out of the region" {
    local job
    job=$(submit --region=eastus --prefer=small --wrap true)
    finish "$job"
    [[ $(job_field "$job" NodeList) == htc-eastus-* ]]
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
