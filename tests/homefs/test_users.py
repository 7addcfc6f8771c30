#!/usr/bin/python3 -B
"""The daemon has the user's rights only, and serves nobody else."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import harness
from harness import OTHER_USER, REWRITE, SECOND_GROUP, TOP, USER, HomeTest, linux


class Users(HomeTest):
    def test_every_thread_is_the_user_without_capabilities(self) -> None:
        job = self.start(is_slow=False)
        job.put("f", b"data")
        job.call("syncfs")
        wanted = {"Uid": [str(USER)] * 4, "Gid": [str(USER)] * 4, "NoNewPrivs": ["1"],
                  "Groups": [str(USER), str(SECOND_GROUP)],
                  **dict.fromkeys(("CapPrm", "CapEff", "CapAmb"), ["0" * 16])}
        seen = 0
        for thread in Path(f"/proc/{job.daemon_pid()}/task").iterdir():
            try:
                lines = (thread / "status").read_text().splitlines()
            except (FileNotFoundError, ProcessLookupError):
                continue
            status = {key.rstrip(":"): values for key, *values in map(str.split, lines)}
            self.assertEqual({key: status[key] for key in wanted}, wanted)
            seen += 1
        self.assertGreater(seen, 1)

    def test_the_job_may_do_only_what_the_user_may(self) -> None:
        (self.home / "theirs").mkdir()
        for name, mode in (("secret", 0o600), ("readable", 0o644), ("of_the_group", 0o060)):
            (self.home / name).write_bytes(b"root's")
            os.chown(self.home / name, 0, SECOND_GROUP)
            os.chmod(self.home / name, mode)
        job = self.start(is_slow=False)
        for request, error in (
                (("open", 1, "secret", os.O_RDONLY), errno.EACCES),
                (("open", 1, "readable", REWRITE), errno.EACCES),
                (("open", 1, "theirs/new", REWRITE), errno.EACCES),
                (("chmod", "readable", 0o666), errno.EPERM),
                (("chown", "readable", USER, USER), errno.EPERM)):
            self.assertEqual(job.attempt(*request).error, error, request)
        job.put("of_the_group", b"ours")
        self.assert_ends_quietly(job)
        self.assertEqual(self.files(),
                         {"secret": b"root's", "readable": b"root's", "of_the_group": b"ours"})

    def test_another_user_and_root_are_refused(self) -> None:
        self.home.chmod(0o777)
        self.user.shell("echo data >f; chmod 666 f")
        job = self.start(is_slow=False)
        # The user's own turn shows that the commands can succeed.
        for uid in (OTHER_USER, 0, USER):
            for script in ("cat $0/f", "ls $0", "echo >>$0/f", "echo >$0/new", "mkdir $0/d",
                           "rm $0/f"):
                done = subprocess.run(
                    ["nsenter", f"--target={job.pid}", "--mount", f"--setuid={uid}",
                     f"--setgid={uid}", "sh", "-c", script, self.home],
                    capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
                self.assertRegex(done.stderr, "^$" if uid == USER else "Permission denied",
                                 f"{script} as {uid}")

    def test_the_user_cannot_reach_the_spool(self) -> None:
        job = self.start(is_slow=False)
        job.state.chmod(0o755)
        daemon = f"/proc/{job.daemon_pid()}"
        for path in (f"{daemon}/fd/3", f"{daemon}/fd/4", job.state / "spool.table",
                     job.log_dir / "spool.log"):
            self.assertEqual(self.user.attempt("open", 1, str(path), os.O_RDONLY).error,
                             errno.EACCES, path)

    def test_the_user_cannot_stop_the_daemon(self) -> None:
        job = self.start(is_slow=False)
        daemon = job.daemon_pid()
        for number in (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTERM, signal.SIGHUP):
            self.user.call("kill", daemon, int(number))
            job.put(number.name, b"data")
            job.call("syncfs")
            self.assertEqual(self.files()[number.name], b"data")
        self.user.call("kill", daemon, int(signal.SIGSTOP))
        self.assert_ends_quietly(job)

    def test_files_get_the_group_that_sg_has_chosen(self) -> None:
        for name, line in (("passwd", f"user:x:{USER}:{USER}::/:/bin/sh"),
                           ("group", f"second:x:{SECOND_GROUP}:user")):
            (TOP / name).write_text(f"{line}\n")
            linux.mount(TOP / name, f"/etc/{name}", flags=linux.MS_BIND)
            self.addCleanup(linux.unmount, f"/etc/{name}")
        script = """echo >before; mkdir set-gid; chmod g+s set-gid
            sg second -c 'echo >one; echo >two; echo >>log; mkdir d; ln -s one link
                echo >before; echo >set-gid/f'
            echo >after; stat -c '%n %g' * set-gid/f"""
        self.user.shell("mkdir plain cached")
        wanted = self.user.shell(f"cd plain; {script}")
        self.assertIn(f"two {SECOND_GROUP}\n", wanted)
        job = self.start(is_slow=False)
        self.assertEqual(job.shell(f"cd cached; {script}"), wanted)
        self.assert_ends_quietly(job)
        self.assertEqual(self.user.shell("cd cached; stat -c '%n %g' * set-gid/f"), wanted)


if __name__ == "__main__":
    harness.main()
