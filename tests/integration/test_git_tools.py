# SPDX-License-Identifier: MIT
"""The real husky, lefthook, pre-commit and git-lfs work in a box, and their hooks wait for `apply --held`."""

import hashlib
import json

from lab import hosts, layout, lfs
from lab.harness import Case

PACKAGES = layout.AGENTS / "node_modules"
NPM = "npm --offline --no-audit --no-fund --no-update-notifier"
HOOK = "touch hook-ran"
COMMIT = "rm -f hook-ran; date +%N >file; git commit -qam more >&2 && if [ -e hook-ran ]; then echo hooked; else echo plain; fi"


class HookManagers(Case):
    def setUp(self):
        super().setUp()
        self.log = None
        self.write(".gitignore", "node_modules\nhook-ran\n")

    def depend_on(self, name, **scripts):
        """Writes a package.json and its lock, with archives of the package and of its native binary."""
        self.need_programs("npm")
        if not (PACKAGES / name).exists():
            self.skipTest(f"needs {name}; run `make deps check`")
        archives = {package.name: f"file:vendor/{package.name}.tar" for package in PACKAGES.glob(f"{name}*")}
        self.host("mkdir vendor; echo vendor >>.gitignore")
        for package in archives:
            self.host(f"rm -rf ~/package; cp -r {PACKAGES / package} ~/package")
            manifest = json.loads(self.read("~/package/package.json"))
            manifest.pop("optionalDependencies", None)  # the binaries for other machines, which `npm ci` wants in the lock
            self.write("~/package/package.json", json.dumps(manifest))
            self.host(f"tar -cf vendor/{package}.tar -C ~ package")
        self.write("package.json", json.dumps({"name": "app", "version": "1.0.0", "scripts": scripts, "devDependencies": archives}))
        self.host(f"{NPM} install --package-lock-only --ignore-scripts")

    def assert_hook_is_held(self, install):
        self.host("git add -A; git commit -qm tools")
        done = self.jail(f"{install} >&2 && {{ {COMMIT}; }}")
        self.assertEqual((done.returncode, done.stdout), (0, "hooked"), done.stderr)
        self.assertIn("--held", done.stderr)
        self.assertEqual(self.host(COMMIT), "plain")
        self.assertEqual(self.out(COMMIT), "hooked")
        self.host("$AJ apply --held")
        self.assertEqual(self.host(COMMIT), "hooked")

        # Installing again writes the same files, which is no change.
        done = self.jail(f"{install} 2>&1 && {{ {COMMIT}; }} 2>&1")
        self.assertEqual((done.returncode, done.stdout.splitlines()[-1], done.stderr), (0, "hooked", ""))
        self.assertEqual(self.host("git status --porcelain"), "")

    def test_husky(self):
        self.depend_on("husky", prepare="husky")
        self.write(".husky/pre-commit", HOOK)
        self.assert_hook_is_held(f"{NPM} ci")

    def test_husky_init_in_a_project_without_it(self):
        self.depend_on("husky")
        done = self.jail(f"{NPM} ci >&2 && {NPM} exec husky init >&2 && echo {HOOK} >.husky/pre-commit && {{ {COMMIT}; }}")
        self.assertEqual(done.stdout, "hooked", done.stderr)
        self.assertEqual(self.host(COMMIT), "plain")
        self.host("$AJ apply --held")
        self.assertEqual(self.host(COMMIT), "hooked")

    def test_lefthook(self):
        self.depend_on("lefthook", prepare="lefthook install")
        self.write("lefthook.yml", f"pre-commit:\n  commands:\n    mark:\n      run: {HOOK}\n")
        self.assert_hook_is_held(f"{NPM} ci")

    def test_pre_commit(self):
        self.need_programs("pre-commit")
        hook = {"id": "mark", "name": "mark", "entry": HOOK, "language": "system", "pass_filenames": False}
        self.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]}))
        self.assert_hook_is_held("pre-commit install")


class LargeFiles(Case):
    UP = ("--rw", "~/up.git", "--allow", lfs.HOST)
    PUSH = "git lfs track '*.bin' && echo {0} >a.bin && git add -A && git commit -qm {0} && git push -qu origin main"

    def setUp(self):
        super().setUp()
        self.need_programs("git-lfs")
        self.log = None
        self.serve(hosts.SPARE, 80, lfs.Server)
        self.write(".lfsconfig", lfs.LFSCONFIG)
        self.host("git add -A; git commit -qm lfs; git clone -q --bare . ../up.git; git remote add origin ~/up.git")

    def assert_uploaded(self, done, word):
        self.assertEqual(done.returncode, 0, done.stderr)
        digest = hashlib.sha256(f"{word}\n".encode()).hexdigest()
        self.assertIn(f"oid sha256:{digest}", self.host("git -C ~/up.git show main:a.bin"))
        self.assertEqual(lfs.objects().get(digest), f"{word}\n".encode())

    def test_a_push_uploads_in_a_repository_that_had_no_hooks(self):
        self.host("git lfs install --skip-repo")
        self.assert_uploaded(self.jail(self.PUSH.format("first"), *self.UP), "first")
        self.assertFalse(self.path(".git/hooks/pre-push").exists())
        self.assert_uploaded(self.jail("echo second >a.bin; git commit -qam second; git push -q", *self.UP), "second")
        self.host("$AJ apply --held")
        self.assertIn("git lfs pre-push", self.read(".git/hooks/pre-push"))

    def test_a_push_uploads_after_an_install_in_the_box(self):
        self.assert_uploaded(self.jail(f"git lfs install --local && {self.PUSH.format('first')}", *self.UP), "first")
        self.assertNotIn("filter", self.read(".git/config"))
        self.host("$AJ apply --held")
        self.assertEqual(self.host("rm a.bin; git checkout -q a.bin; cat a.bin"), "first")

    def test_a_pull_downloads(self):
        self.host(f"git lfs install --skip-repo; cp -a . ~/team; cd ~/team; {self.PUSH.format('theirs')}")
        self.assertEqual(self.out("git pull -q origin main && cat a.bin", *self.UP), "theirs")
        self.assertEqual(self.host("git status --porcelain"), "")
