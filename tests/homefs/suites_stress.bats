# stress-ng's file stressors with --verify, on the bare home and in the cached mode. Home is near,
# since the far one has no extended attributes, special files or fallocate().

load suites

# stressors_pass <<LINES: each line has a stressor, its number of operations, and its options.
# A stressor that finds a call unsupported succeeds with no operations, so those are checked too.
stressors_pass() {
    write stressors "$(cat)"
    run_both <<'END'
while read -r name count options; do
    log=$(stress-ng "--$name" 1 "--$name-ops" "$count" $options --verify --metrics-brief 2>&1) ||
        { echo "$log" && false; }
    awk -v name="$name" -v count="$count" '/ fail: / { print }
        $4 == name && $5 ~ /^[0-9]+$/ && $5 >= count { print name }' <<<"$log"
done <../stressors
END
    cut -d' ' -f1 stressors | diff - cached.out
    [[ -z $(ls -A cached) ]]
}

@test "stress-ng's stressors of data pass" {
    stressors_pass <<'END'
aio 200
aiol 50
copy-file 10 --copy-file-bytes 128M
fallocate 4 --fallocate-bytes 1M
fsize 20
hdd 500 --hdd-bytes 2M --hdd-opts wr-seq,rd-rnd
hdd 500 --hdd-bytes 2M --hdd-opts wr-rnd,rd-seq,iovec
readahead 100 --readahead-bytes 2M
revio 200 --revio-bytes 1M
seek 100 --seek-size 1M
sync-file 20 --sync-file-bytes 1M
END
    ((SPOOLED > 1 << 20))
}

@test "stress-ng's stressors of names pass" {
    stressors_pass <<'END'
chdir 2 --chdir-dirs 64
dentry 200 --dentries 64
dir 200 --dir-dirs 64
dirdeep 30
dirmany 100
dnotify 20
filename 20 --filename-opts ext
inotify 2
link 1
mknod 50
open 200
rename 100
symlink 1
touch 100
END
}

@test "stress-ng's stressors of attributes and locks pass" {
    stressors_pass <<'END'
access 20
chmod 20
chown 50
fcntl 50
file-ioctl 50
flock 500
lease 50
locka 500
lockf 100
lockofd 500
utime 50
xattr 1
END
}
