"""Set up .venv in this checkout, and run a command in it. Needs Python 3.15 and nothing else.

python scripts/run.py sample              run `rmir detect` on the bundled made-up news
python scripts/run.py test [PYTEST ARGS]  run the tests
python scripts/run.py setup               only set up, with the test and lint tools
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# The dependency groups of each command include those of the commands before it.
GROUPS_BY_COMMAND = {"sample": [], "test": ["test"], "setup": ["test", "lint"]}


def install_dependencies(command: str) -> None:
    """Install the dependencies of `command`, unless a marker file matches pyproject.toml."""
    import tomllib  # deferred, so that an old Python reaches the version check

    pyproject_text = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    digest = hashlib.sha256(pyproject_text.encode()).hexdigest()[:16]
    marker_files = {name: VENV / f"ready-{name}-{digest}" for name in GROUPS_BY_COMMAND}
    if any(
        marker_files[name].exists()
        for name in GROUPS_BY_COMMAND
        if set(GROUPS_BY_COMMAND[command]) <= set(GROUPS_BY_COMMAND[name])
    ):
        return
    sys.stderr.write(f"Setting up {VENV}. This happens once, and takes a minute or so.\n")
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    # `dense` depends on PyTorch, which takes gigabytes. Its one test is skipped without it.
    extras = ",".join(
        sorted({*tomllib.loads(pyproject_text)["project"]["optional-dependencies"]} - {"dense"})
    )
    target = f".[{extras}]" if GROUPS_BY_COMMAND[command] else "."
    groups = [f"--group={group}" for group in GROUPS_BY_COMMAND[command]]
    install_command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*install_command, "--editable", target, *groups], check=True, cwd=ROOT)
    marker_files[command].touch()


def main() -> int:
    command, *args = sys.argv[1:] or [""]
    if command not in GROUPS_BY_COMMAND:
        sys.stderr.write(__doc__)
        return 0 if command in ("-h", "--help") else 2
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit("rmir needs Python 3.15 or later. Run this script with python3.15.")
    try:
        install_dependencies(command)
    except subprocess.CalledProcessError:
        sys.exit(f"Setup failed, as shown above. Fix the cause or delete {VENV}, and rerun.")
    if command == "sample":
        return subprocess.call([PYTHON, "-m", "rmir", "detect", "--sample", *args])
    if command == "test":
        args = args or ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]
        # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the source.
        subprocess.call([PYTHON, "-m", "compileall", "-q", ROOT / "rmir"])
        return subprocess.call([PYTHON, "-m", "pytest", *args], cwd=ROOT)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
