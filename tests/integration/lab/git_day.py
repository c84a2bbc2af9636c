# SPDX-License-Identifier: MIT
"""A seeded day of everyday git commands, over a history that changes held files."""

import random
from collections.abc import Callable

from . import lfs

HELD_FILES = (
    ".vscode/settings.json",
    ".vscode/tasks.json",
    ".idea/runConfigurations/app.xml",
    ".zed/settings.json",
    ".husky/pre-commit",
    ".claude/commands/ship.md",
    ".claude/skills/deploy/SKILL.md",
)
FILES = (*HELD_FILES, "file", "src/main.c", "docs/guide.md", "AGENTS.md")
TEAM_BRANCHES = ("red", "green", "blue")
PULLS = 2  # how often the team's main moves during the day

# Fixed dates give both sides the same commit ids.
PREAMBLE = """
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
export GIT_ALLOW_PROTOCOL=file GIT_EDITOR=true
put() { mkdir -p "$(dirname "$1")" && echo "$2" >>"$1"; }
save() { git add -A && git commit -q --allow-empty -m "$1"; }
# Runs a merge, rebase or the like to its end. A conflict is committed with its markers.
settle() {
    local verb=$1
    git "$@" && return
    for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
        if [ -n "$(git ls-files -u)" ]; then git add -A; else return 1; fi
        git "${verb/pull/rebase}" --continue && return
    done
}
team_pushes() { git -C ~/up.git update-ref refs/heads/main "$(git -C ~/up.git rev-list --reverse main..later | sed -n 2p)"; }
# Prints one line: the status, the command, and what git then says of the repository.
step() {
    (eval "$1") </dev/null >&2
    echo "$? $1 =>" $(git status --porcelain=v2 --branch --show-stash 2>&1)
}
"""

# Everything that must be the same in the end. Samples of hooks are left out only to keep a failure short.
STATE = r"""
for repository in $(find . ~/up.git -name HEAD -not -path '*/logs/*' -not -path '*/refs/*' -printf '%h\n' | sort); do
    for query in for-each-ref 'rev-parse --symbolic-full-name HEAD' 'ls-files --stage -t' 'config --list'; do
        git --git-dir "$repository" --work-tree . $query 2>&1 | sort | sed "s|^|$repository $query: |"
    done
done
git stash list; git worktree list --porcelain; git submodule status; git status --porcelain --ignored
git fsck --no-dangling --no-progress 2>&1
files() { find "$@" -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort; }
# A box cannot remove a held folder itself, so an empty one may stay.
files . -type d \( -name .git -o -empty -name '.?*' \) -prune -o
files .git -path '*/hooks/*' -not -name '*.sample'
"""


class Day:
    """The same seed always gives the same scripts."""

    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.count = 0

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def edit(self) -> str:
        """Makes a change of any kind, and appends to a held file."""
        held, other, text = self.random.choice(HELD_FILES), self.random.choice(FILES), self.name("text")
        changes = [f"put {other} {text}"] * 3 + [f"rm -f {other}", f"put {other} {text}; chmod +x {other}"]
        changes += [f"git rm -rqf --ignore-unmatch {held.rpartition('/')[0]}"]
        return f"{self.random.choice(changes)}; put {held} {text}"

    def commit(self) -> str:
        return f"{self.edit()}; save {self.name('commit')}"

    def history(self) -> str:
        """Makes ~/lib.git and ~/up.git, and ~/project as a fresh clone of that."""
        lines = ["git clone -q --bare . ~/lib.git", "git submodule -q add ~/lib.git vendor/lib"]
        lines += ["printf '%s\\n' /trees/ '/.claude/worktrees/*' >.gitignore", f"echo '{lfs.LFSCONFIG}' >.lfsconfig"]
        lines += [f"put {path} first" for path in FILES if path.startswith(("src", "docs")) or self.random.random() < 0.7]
        lines += ["save first"]
        for branch in TEAM_BRANCHES:
            lines += [f"git switch -qc {branch}", self.commit(), self.commit(), "git switch -q main", self.commit()]
        lines += ["git switch -qc later", *(self.commit() for _ in range(2 * PULLS)), "git switch -q main"]
        lines += ["git clone -q --bare . ~/up.git", "cd; rm -rf project", "git clone -q up.git project"]
        return "\n".join([PREAMBLE, *lines])

    def topic(self) -> list[str]:
        """Starts a branch some way back from main, with one commit."""
        return [f"git switch -c {self.name('topic')} main~{self.random.randrange(3)}", self.commit()]

    def branch(self) -> list[str]:
        copy = self.name("copy")
        renames = [f"git branch -m {self.name('renamed')}", f"git branch -c {copy}", f"git branch -D {copy}"]
        return [*self.topic(), "git push -u origin HEAD", *renames, "git pull --ff-only"]

    def track(self) -> list[str]:
        team = self.random.choice(TEAM_BRANCHES)
        steps = [f"git -c checkout.defaultRemote=origin switch {team}", f"git switch -c {self.name('mine')} origin/{team}"]
        return [*steps, "git branch --unset-upstream", "git branch -u origin/main"]

    def remote(self) -> list[str]:
        fork, renamed = self.name("fork"), self.name("mirror")
        steps = [f"git remote add {fork} ~/up.git", f"git fetch {fork}", f"git switch -c {self.name('from')} {fork}/red"]
        return [*steps, f"git remote rename {fork} {renamed}", self.random.choice([f"git remote remove {renamed}", "git pull"])]

    def config(self) -> list[str]:
        alias = self.name("say")
        hook = "put .git/hooks/commit-msg 'echo hooked >>$1'; chmod +x .git/hooks/commit-msg"
        return [f"git config alias.{alias} '!echo hello' && git {alias}", "git config pull.rebase true", "git config --add lab.list item", hook]

    def pull(self) -> list[str]:
        return ["git switch main", self.commit(), "team_pushes", "settle pull --rebase"]

    def rebase(self) -> list[str]:
        squash = "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/squash/' git rebase -i HEAD~2"
        return [*self.topic(), self.commit(), squash, f"settle rebase origin/{self.random.choice(TEAM_BRANCHES)}"]

    def merge(self) -> list[str]:
        return [*self.topic(), f"settle merge origin/{self.random.choice(TEAM_BRANCHES)}", "git reset --hard HEAD~"]

    def cherry_pick(self) -> list[str]:
        pick = f"settle cherry-pick --keep-redundant-commits origin/{self.random.choice(TEAM_BRANCHES)}"
        return [*self.topic(), pick, self.commit(), "git revert HEAD"]

    def stash(self) -> list[str]:
        new = f"put .vscode/{self.name('new')}.json untracked"
        return [f"put {self.random.choice(HELD_FILES)} unsaved; {new}", "git stash -u", "git stash apply", "git reset --hard", "git clean -fd"]

    def move(self) -> list[str]:
        name = self.name("moved")
        steps = [f"put src/{name} text; put docs/keep text; put .vscode/keep text; save {name}", f"git mv src/{name} docs/{name}"]
        return [*steps, f"git mv .vscode/keep .vscode/{name}", f"save {name}"]

    def worktree(self) -> list[str]:
        tree = f"{self.random.choice(['trees', '.claude/worktrees'])}/{self.name('tree')}"
        steps = [f"git worktree add {tree} -b {self.name('side')} origin/green", f"cd {tree}; {self.commit()}"]
        steps += [f"git -C {tree} push -u origin HEAD", f"cd {tree}; settle rebase main"]
        # One step, since a later run could not remove the worktree's protected pointers.
        brief = f"git worktree add --detach {tree}a && git worktree move {tree}a {tree}b && git worktree remove {tree}b"
        return [*steps, brief, "git worktree prune"]

    def submodule(self) -> list[str]:
        steps = ["git submodule update --init", f"cd vendor/lib; git switch -c {self.name('lib')}; put file more; save more"]
        return [*steps, "git -C vendor/lib push -u origin HEAD", "git submodule sync", "git submodule update"]

    def sparse(self) -> list[str]:
        # git would delete the worktrees along with the folder around them.
        kept = self.random.choice(["src .claude/worktrees", ".vscode .claude/worktrees", "docs .claude"])
        return [f"git sparse-checkout set {kept}", f"git switch --detach origin/{self.random.choice(TEAM_BRANCHES)}", "git sparse-checkout disable"]

    def lfs(self) -> list[str]:
        name = self.name("asset")
        steps = ["git lfs install --local", "git lfs track '*.bin'", f"put {name}.bin {name}; save {name}", "git push -u origin HEAD"]
        # The hooks would slow down the rest of the day.
        return [*self.topic(), *steps, "git switch main", "git lfs uninstall --local"]

    def gc(self) -> list[str]:
        return [f"git tag -am tag {self.name('v')}", "git gc --prune=now", "git fetch --prune"]

    def runs(self, count: int) -> list[list[str]]:
        """The day's steps, divided among `count` runs. Every kind of work occurs."""
        kinds: list[Callable[[], list[str]]] = [self.branch, self.track, self.remote, self.config, self.rebase, self.merge]
        kinds += [self.cherry_pick, self.stash, self.move, self.worktree, self.submodule, self.sparse, self.lfs, self.gc]
        kinds += [self.pull] * PULLS
        self.random.shuffle(kinds)
        steps = [step for kind in kinds for step in kind()]
        # A run may end anywhere, such as with a dirty tree or a sparse checkout.
        ends = [0, *sorted(self.random.sample(range(1, len(steps)), count - 1)), len(steps)]
        return [steps[start:end] for start, end in zip(ends, ends[1:])]
