#!/usr/bin/python3 -B
"""A warden forks the daemons of one user's jobs, and none gets anything of another's."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import harness
from harness import OTHER_USER, SECOND_GROUP, TOP, USER, HomeTest, Job, find_daemon, wait_until


def status_of(process: int, key: str) -> list[str]:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(values for name, *values in map(str.split, lines) if name == f"{key}:")


def warden_of(daemon: int) -> int:
    return int(status_of(daemon, "PPid")[0])


def descriptors_of(process: int) -> list[str]:
    return [os.readlink(link) for link in Path(f"/proc/{process}/fd").iterdir()]


class Warden(HomeTest):
    def start_after(self, uid: int, group: int) -> tuple[int, Job]:
        """The daemon of an earlier job from the same process, and the next job."""
        self.earlier_state = Path(tempfile.mkdtemp(dir=TOP))
        job = Job(self.home, "7", "--after", f"{uid}:{group}:{self.earlier_state}",
                  "--stream", "false", is_slow=False)
        self.addCleanup(job.discard)
        earlier = find_daemon(self.earlier_state)
        self.assertIsNotNone(earlier)
        self.addCleanup(os.kill, earlier, signal.SIGKILL)
        return earlier, job

    def assert_has_own_warden(self, uid: int, group: int) -> None:
        earlier, job = self.start_after(uid, group)
        self.assertNotEqual(warden_of(earlier), warden_of(job.daemon_pid()))
        self.assertEqual(status_of(job.daemon_pid(), "Groups"), [str(USER), str(SECOND_GROUP)])

    def test_a_users_jobs_share_it_and_no_descriptor(self) -> None:
        earlier, job = self.start_after(USER, SECOND_GROUP)
        warden = warden_of(earlier)
        self.assertEqual(warden_of(job.daemon_pid()), warden)
        wardens = descriptors_of(warden)
        self.assertEqual([path for path in wardens if path.startswith("/") and path != "/dev/null"],
                         [])
        for path in descriptors_of(job.daemon_pid()):
            self.assertFalse(path.startswith(str(self.earlier_state)), path)
            self.assertTrue(path == "/dev/null" or path not in wardens, path)

    def test_another_user_gets_another(self) -> None:
        self.assert_has_own_warden(OTHER_USER, SECOND_GROUP)

    def test_other_groups_get_another(self) -> None:
        self.assert_has_own_warden(USER, SECOND_GROUP + 1)

    def test_a_job_ends_without_its_neighbour(self) -> None:
        earlier, job = self.start_after(USER, SECOND_GROUP)
        job.put("f", b"data")
        self.assert_ends_quietly(job)
        self.assertEqual(self.files(), {"f": b"data"})
        self.assertIsNone(job.daemon_pid())
        self.assertEqual(find_daemon(self.earlier_state), earlier)

    def test_its_program_may_be_at_home(self) -> None:
        program = Path(shutil.copy(harness.DAEMON, self.home))
        job = self.start(is_slow=False, daemon=program)
        job.put("f", b"data")
        warden = Path(f"/proc/{warden_of(job.daemon_pid())}")
        self.assert_ends_quietly(job)
        self.assertEqual((self.home / "f").read_bytes(), b"data")
        wait_until(lambda: not warden.exists(), "the warden to let go of home")

    def test_it_ends_after_its_last_daemon(self) -> None:
        job = self.start(is_slow=False)
        warden = Path(f"/proc/{warden_of(job.daemon_pid())}")
        self.assertEqual((warden / "comm").read_text(), "sregion-warden\n")
        self.assert_ends_quietly(job)
        wait_until(lambda: not warden.exists(), "the warden to end")

    def test_without_it_files_take_the_mount(self) -> None:
        job = self.start("--stream", "sleep 600", is_slow=False)
        os.kill(warden_of(job.daemon_pid()), signal.SIGKILL)
        files = {str(number): b"data" for number in range(30)}
        for name, data in files.items():
            job.put(name, data)
        self.assert_ends_quietly(job)
        self.assertEqual(self.files(), files)


if __name__ == "__main__":
    harness.main()
