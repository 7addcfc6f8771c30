# sregion-ready, the PrologSlurmctld.

load common
load power

started_by_prolog() {
    grep "prolog_running_decr: Configuration for JobId=$1 is complete" /var/log/slurm/slurmctld.log
}

ready_is_done() {
    ! pgrep sregion-ready
}

@test "it neither links libcurl nor loads it" {
    grep --quiet libcares.so "$LIBEXEC/sregion-ready-wait"
    grep --quiet libcurl.so "$LIBEXEC/sregion-resume"
    run -1 grep --quiet libcurl.so "$LIBEXEC/sregion-ready" "$LIBEXEC/sregion-ready-wait"
    run -1 grep --quiet libslurm.so "$LIBEXEC/sregion-ready"
}

@test "a job on fresh nodes is started by its exit, not by Slurm's tick, and so is one on warm nodes" {
    for _ in fresh warm; do
        job=$(submit --nodelist='htc-westus2-[1-2]' --wrap='srun true')
        finish "$job"
        started_by_prolog "$job"
    done
    nothing_went_wrong
}

@test "it waits for the last node, and exits when the job is cancelled or requeued" {
    azsim fault no-boot --node htc-westus2-2
    for action in scancel 'scontrol requeue'; do
        job=$(submit --nodelist='htc-westus2-[1-2]' --wrap=true)
        wait_until nodes_are_up htc-westus2-1
        wait_until pgrep sregion-ready
        job_is "$job" CONFIGURING
        $action "$job"
        wait_until -t 30 ready_is_done
    done
}

@test "many waiting jobs ask slurmctld less often each" {
    azsim set guests=no
    job=$(submit --array=1-24 --mem=100 --wrap=true)
    hpc=$(submit --array=1-32 --partition=hpc --mem=100 --wrap=true)
    all_wait() { (($(squeue --noheader --array --states=configuring | wc -l) == 56)); }
    wait_until all_wait
    asked() { sdiag | awk '/REQUEST_JOB_READY/ && !seen++ { sub(/.*count:/, ""); print $1 }'; }
    has_asked() { (($(asked) >= $1)); }
    began=${EPOCHREALTIME/./}
    wait_until has_asked $(($(asked) + 600))
    # At the pace of a lone job, 600 questions would take them 2.7 s. A slow machine only helps.
    ((${EPOCHREALTIME/./} - began > 4000000))
    scancel "$job" "$hpc"
}

@test "a job whose nodes lie in two regions is cancelled, and its comment says why" {
    job=$(submit --hold --nodes=2 --comment=mine --wrap='touch ran')
    as_user scontrol update job="$job" features='[westus2*1&eastus*1]'
    as_user scontrol release "$job"
    finish "$job" CANCELLED
    [[ $(job_field "$job" Comment) == "mine; sregion: cancelled, because its nodes were in several regions"* ]]
    [[ ! -e ran ]]
}

@test "a job on other nodes runs whatever is wrong on our side" {
    testbed add-node lab1 3>&-
    for breakage in true "set_key cluster nonsense 1" "rm $CONF"; do
        $breakage
        job=$(submit --partition=onprem --wrap=true)
        finish "$job"
        [[ $(job_field "$job" RestartCnt) == 0 ]]
    done
}

@test "it exits 0 when it cannot even read slurm.conf or its job" {
    echo 'Nonsense=1' >broken.conf
    SREGION_CONF=$CONF SLURM_CONF=$PWD/broken.conf SLURM_JOB_ID=1 SLURM_JOB_NODELIST=htc-westus2-1 \
        run -0 "$LIBEXEC/sregion-ready"
    [[ $output == *Nonsense* ]]
    run -0 "$LIBEXEC/sregion-ready"
    wait_until grep 'sregion-ready.*SLURM_JOB_ID names no job' /var/log/syslog
}
