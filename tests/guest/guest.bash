# Makes the cluster tests' helpers cheaper for an emulated processor. Load it after them.

# shellcheck disable=SC2034
POLL_SECONDS=1

# wait_long COMMAND...: for what comes only after one of the product's or the kernel's timeouts.
wait_long() {
    POLL_SECONDS=4 wait_until -t 300 "$@"
}
