"""The tutorial, followed in a shell, prints what its page says. It ends at the README's pull request."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.venvs import ROOT, environment

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)


class Shell:
    """Keeps its folder and variables from one command to the next."""

    def __init__(self, home):
        who = {
            f"GIT_{role}_{key}": "You" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
        }
        self.state, self.env = home / "state", environment(who, {"HOME": home})
        self.state.write_text(f"cd '{ROOT}'; PATH='{Path(sys.executable).parent}':$PATH")

    def run(self, commands):
        keep = f"trap '(export -p; echo cd \"${{PWD@Q}}\") > {self.state}' EXIT"
        script = f"source {self.state}; {keep}; set -e\n{commands}"
        done = subprocess.run(["bash", "-c", script], env=self.env, stdout=subprocess.PIPE, text=True)
        done.stdout = done.stdout.replace(self.env["HOME"], "~")
        return done


def lasting(text):
    """Without times and commits."""
    return re.sub(r"\d{4}-\d\d-\d\dT\S+|\b[\da-f]{12}\b", "…", text)


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The shell, and for each command with an answer, what the page says and what happened."""
    home = tmp_path_factory.mktemp("home")
    shell, answers = Shell(home), []
    for language, text in BLOCKS:
        if language == "sh":
            shell.run(text).check_returncode()
        elif language == "diff":
            name, old, new = re.fullmatch(r"--- (.*)\n-(.*)\n\+(.*)\n", text).groups()
            code = (file := home / "shop" / name).read_text()
            assert code.count(old) == 1
            file.write_text(code.replace(old, new))
        else:
            for command, said in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
                answers.append((command, said, shell.run(command)))
    return shell, answers


def test_each_command_prints_what_the_page_says(followed):
    for command, said, done in followed[1]:
        assert lasting(done.stdout) == lasting(said), command
        assert done.returncode == int(command.split()[1] in ("check", "plan")), command


def test_the_readme_shows_the_real_comment_and_blame(followed):
    shell, answers = followed
    readme = (ROOT / "README.md").read_text("utf-8")
    comment = shell.run("spark-lineage plan -f markdown").stdout
    assert re.findall(r"(?m)^> ?(.*)", readme) == comment.splitlines()
    (blame,) = (f"$ {command}\n{said}" for command, said, _ in answers if " blame " in command)
    assert blame in readme
