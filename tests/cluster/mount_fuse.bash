# Starts two WebDAV servers on the head node, and defines rclone mounts of them. Load after mounts.bash.

PASSWORD=correct-horse-battery-staple
STORE=/var/tmp/store

remote_section() {
    printf '%s\n' "[$1]" 'type = webdav' "url = http://10.0.0.4:$2" 'user = lab' \
        "pass = $(rclone obscure "$3")"
}

rclone_section() {
    printf '%s\n' "[mount $1]" 'type = rclone' "source = $2" \
        "credentials = $SECRETS/${3:-rclone.conf}" "${@:4}"
}

setup_file() {
    use_overlay
    mkdir -p "$STORE"/{data,large}
    echo hello >"$STORE/data/greeting"
    setsid rclone serve webdav "$STORE" --addr=10.0.0.4:8080 --user=lab --pass="$PASSWORD" \
        --dir-cache-time=0s --config= >/var/log/webdav.log 2>&1 3>&- &
    export SERVER=$!
    serve_webdav "$STORE/data" 8081
    {
        rclone_section data dav:data '' 'path = /data'
        rclone_section hasty dav:data '' 'timeout = 15s'
        rclone_section slow dav:data '' 'timeout = 15s' 'options = bwlimit=1M'
        rclone_section lazy dav:data '' 'options = vfs-write-back=6s'
        rclone_section never dav:data '' 'options = vfs-write-back=1h'
        rclone_section large dav:large
        rclone_section cached dav:large '' 'options = vfs-cache-mode=full' 'cache_size = 5M'
        rclone_section first "$(webdav_source 8081)"
        rclone_section wrong wrong:data
        rclone_section open dav:data open.conf
    } | define_mounts
    (umask 077 && { remote_section dav 8080 "$PASSWORD" && remote_section wrong 8080 other; } \
        >"$SECRETS/rclone.conf")
    install -m 644 "$SECRETS/rclone.conf" "$SECRETS/open.conf"
    wait_until rclone --config="$SECRETS/rclone.conf" --retries=1 lsf dav:
}

setup() {
    kill -CONT "$SERVER"
    enter_new_directory
}

teardown_file() {
    kill -KILL "$SERVER"
}
