#!/usr/bin/env bats
# The sandbox's round trip, with netem and a real NFS home.
# sandbox: --rtt 60 --home nfs4.1

load ../cluster/distance
load guest

@test "a remote node is a round trip from ssh, Slurm and the home region's nodes" {
    remote_node_is_far
}

@test "a remote node pays for each file that it makes at home" {
    each_new_file_takes_a_round_trip
}

@test "the home region, and Azure's services, are not behind the delay" {
    home_region_is_near
}

@test "a far job's files arrive with their contents, owner, mode and time" {
    files_arrive_whole
}
