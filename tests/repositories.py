"""Small git repositories for the tests."""

import subprocess

SETTINGS = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]


def git(folder, *arguments):
    options = [part for setting in SETTINGS for part in ("-c", setting)]
    return subprocess.check_output(["git", "-C", folder, *options, *arguments], text=True).strip()


def commit(folder, files):
    """Commit these files, in a new repository if the folder is none, and return the commit."""
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "--quiet", "--initial-branch=main")
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--no-gpg-sign", "--message=change")
    return git(folder, "rev-parse", "HEAD")
