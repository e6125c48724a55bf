"""What a profile gives away, and what someone else's can do to its reader."""

import ctypes
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import unicodedata
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import BOUNDBY, BUILD, Profile, boundby
from outputs import RICH_PROFILE, columns_of, edited_copy, every_reading
from running import assert_refusal, record_to_end, wait_until, wait_until_recorded
from terminal import on_a_terminal
from test_endings import running

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

SECRET_ENVIRONMENT = {"SOME_TOKEN": "environment-canary", "HOME": "/home/environment-canary"}

# Its words are split, so that only arguments and whole lines of source hold the canaries.
TELLING = """
    import os, subprocess, sys
    def work():
        spin(0.1)  # source-canary
        subprocess.run(["sleep", "0.1"], check=True)
        subprocess.run([sys.executable, "-uc", "import time; time.sleep(0.1)",
                        "argument-" + "canary"], check=True)
"""
BLOCK = """
    import boundby
    with boundby.profile("block.boundby", source="--no-source" not in sys.argv): work()
"""


@pytest.fixture(params=["run", "attach", "block", "merge"])
def record(request, profile, script, start, run_python, tmp_path, monkeypatch):
    """Makes a profile in each way that there is, with no umask to help."""
    for name, value in SECRET_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)

    def run(*options):
        return profile(*options, script(TELLING + "    work()"), "--key=argument-canary")

    def attach(*options):
        source = script(TELLING + "    print(flush=True), input(), work()")
        program = start(sys.executable, source, "--key=argument-canary")
        return record_to_end(program, tmp_path / "attach.boundby", *options)

    def block(*options):
        run_python(script(TELLING + BLOCK), "--key=argument-canary", *options)
        return Profile(tmp_path / "block.boundby")

    def merge(*options):
        merged = tmp_path / "merged.boundby"
        assert boundby("merge", run().path, "-o", merged, *options).returncode == 0
        return Profile(merged)

    mask = os.umask(0)
    yield {"run": run, "attach": attach, "block": block, "merge": merge}[request.param]
    os.umask(mask)


def test_a_profile_is_private_and_holds_no_environment(record):
    path = record().path
    assert path.stat().st_mode & 0o777 == 0o600
    assert set(re.findall(rb"(\w+)-canary", path.read_bytes())) >= {b"source"}
    assert b"--key=argument-canary" in path.read_bytes()
    assert b"environment-canary" not in path.read_bytes()


def test_no_source_leaves_out_lines_and_arguments(record, tmp_path):
    made = record("--no-source")
    assert b"canary" not in made.path.read_bytes()
    assert b"time.sleep" not in made.path.read_bytes()
    assert made.report["run"]["command"].split()[1:] == [str(tmp_path / "script.py")]
    assert "work" in [each["function"] for each in made.report["lines"] if each["line"]]
    assert "left out on request" in made.summary()


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("/usr/bin/python3 -u -X dev -W error train.py --key k", "/usr/bin/python3 train.py"),
        ("python -m torch.distributed.run k.py", "python -m torch.distributed.run"),
        ("python -c k", "python"),
        ("python -Ick", "python"),
        ("python -mhttp.server k", "python"),
        ("python - k", "python"),
        ("python 'my script.py' k", "python"),
        ("'worker --key k' ''", "worker"),
        ("env KEY=k python train.py", "env"),
    ],
)
def test_what_no_source_keeps_of_a_command(tmp_path, command, kept):
    edit = f'UPDATE recordings SET command = "{command}"'
    path, copy = edited_copy(RICH_PROFILE, tmp_path / "own.boundby", edit), tmp_path / "copy"
    assert boundby("merge", "--no-source", "--quiet", path, "-o", copy).returncode == 0
    assert Profile(copy).report["run"]["command"] == kept


def test_a_session_saves_a_private_profile(run_python, tmp_path):
    program = """if True:
        import boundby, os
        os.umask(0)
        profiler = boundby.ModelProfiler(profile_dir=".")
        profiler.stop_profiling(profiler.start_profiling("model"))
    """
    run_python("-c", program, env=SECRET_ENVIRONMENT)
    (path,) = tmp_path.glob("*.boundby")
    assert path.stat().st_mode & 0o777 == 0o600
    assert b"canary" not in path.read_bytes()


WAITS = """
    import os, sys
    print(os.getpid(), flush=True)
    sys.stdin.read()
"""


def test_the_files_and_memory_of_a_growing_profile_are_private(script, tmp_path):
    mask = os.umask(0)
    try:
        with running(script(WAITS), tmp_path / "live.boundby") as process:
            wait_until_recorded(tmp_path / "live.boundby")
            paths = list(tmp_path.glob("live.boundby*"))
            assert len(paths) == 3  # With SQLite's log, and its index.
            modes = [each.stat().st_mode for each in paths]
            with suppress(PermissionError):  # Not even their owner may follow these, unless root.
                shared = Path(f"/proc/{process.program}/map_files").iterdir()
                modes += [e.stat().st_mode for e in shared if "memfd:boundby" in os.readlink(e)]
            assert {each & 0o777 for each in modes} == {0o600}
    finally:
        os.umask(mask)


@pytest.fixture
def public_build():
    """A copy of the command and its agent that any user can load."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(BUILD / "lib/boundby", f"{folder}/lib/boundby")
        os.mkdir(f"{folder}/bin")
        yield Path(shutil.copy(BOUNDBY, f"{folder}/bin"))


def commands_in(profile):
    return [each["command"] for each in profile.report["processes"]]


@as_root
def test_another_user_cannot_join_a_recording_even_with_its_environment(
    public_build, start, tmp_path
):
    """The program's own children can, whoever they have become."""
    path = tmp_path / "out.boundby"
    program = f"env; read line; setpriv --reuid={NOBODY} cat; true"
    job = start(public_build, "run", "--quiet", "-o", path, "sh", "-c", f"echo; ({program})")
    leaked = {}
    while len(leaked) < 2:
        name, _, value = job.stdout.readline().strip().partition("=")
        leaked |= {name: value} if name in ("BOUNDBY_RECORDER", "LD_PRELOAD") else {}
    subprocess.run(["/bin/true", "intruder"], env=leaked, user=NOBODY, check=True)
    job.go()
    wait_until_recorded(path)
    wait_until(lambda: "cat" in commands_in(Profile(path)), "the child was recorded")
    job.finish()
    assert not [each for each in commands_in(Profile(path)) if "intruder" in each]
    assert "Another user's process was not profiled" in Profile(path).summary()


@contextmanager
def untouched(path):
    """Fails if the file is opened, changed or removed inside the block."""
    libc, every_event = ctypes.CDLL(None), 0xFFF
    path.write_text("private\n" * 50)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", 0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), every_event) > 0
        yield path
        assert events.read(4096) is None
        path.read_text()
        assert events.read(4096)


def test_no_file_that_a_profile_names_is_read(tmp_path):
    with untouched(tmp_path / "private.py") as private:
        edit = f"""
            DELETE FROM source_lines;
            UPDATE files SET path = '{private}', is_library = 0;
            UPDATE recordings SET command = '{private}';
            UPDATE processes SET command = '{private}'"""
        path = edited_copy(RICH_PROFILE, tmp_path / "theirs.boundby", edit)
        for arguments in [*every_reading(path), ("merge", path, "-o", tmp_path / "out")]:
            assert boundby(*arguments, text=False).returncode == 0, arguments


def test_no_file_that_its_journal_names_is_removed(tmp_path):
    """The layout is that of sqlite.org/fileformat.html, and of writeSuperJournal() in pager.c."""
    path = edited_copy(RICH_PROFILE, tmp_path / "theirs.boundby", "")
    with untouched(tmp_path / "private") as private:
        magic, name, page = bytes.fromhex("d9d505f920a163d7"), bytes(private), 4096
        head = magic + struct.pack(">5I", 0, 0, path.stat().st_size // page, 512, page)
        tail = (
            struct.pack(">I", 2**30 // page + 1) + name + struct.pack(">2I", len(name), sum(name))
        )
        Path(f"{path}-journal").write_bytes(head.ljust(512, b"\0") + tail + magic)
        for command in "report", "merge":
            assert_refusal(boundby(command, path, cwd=tmp_path), path.name)


FOR_EVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.mark.parametrize(
    "notes",
    [
        f"CREATE VIEW notes(id, text) AS SELECT 1, ({FOR_EVER})",
        "CREATE VIRTUAL TABLE notes USING fts5(id, text)",
    ],
)
def test_nothing_in_a_profile_is_run(tmp_path, notes):
    path = edited_copy(RICH_PROFILE, tmp_path / "theirs.boundby", f"DROP TABLE notes; {notes}")
    assert_refusal(boundby("report", path), "damaged")
    # It may do without the table, but must end.
    assert boundby("merge", path, "--quiet", cwd=tmp_path).returncode in (0, 1)


CONTROLS = "\x1b]0;x\x07\x1b[2J\r\b\x7f\x9b2J\N{RIGHT-TO-LEFT OVERRIDE}"
FREE_TEXT = {"name", "text", "command", "host", "path", "type", "python", "uuid", "job"}
OUR_OWN_NAMES = {"causes", "quality", "ceilings", "metrics"}


def test_control_characters_never_reach_a_terminal(tmp_path):
    edits = [
        f"UPDATE {table} SET {column} = '{CONTROLS}' || {column} || x'9b'"
        for table, column, _ in columns_of(RICH_PROFILE)
        if column in FREE_TEXT and table not in OUR_OWN_NAMES
    ]
    edits += ["""UPDATE layers SET details = replace(details, '["', '["\\u001b\\u009b')"""]
    path = edited_copy(RICH_PROFILE, tmp_path / f"{CONTROLS}.boundby", ";".join(edits))
    for arguments in every_reading(path):
        status, shown = on_a_terminal(*arguments, env={"NO_COLOR": "1"})
        assert status == 0 or "cannot go to a terminal" in shown, (arguments, shown)
        found = {each for each in set(shown) if unicodedata.category(each) in ("Cc", "Cf")}
        assert found <= {"\n", "\t"}, arguments
    assert Profile(path).report["layers"][0]["type"].startswith(CONTROLS)
