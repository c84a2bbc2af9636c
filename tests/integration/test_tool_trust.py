# SPDX-License-Identifier: MIT
"""A project's files, and those that a box could have written, against the package managers' settings and caches."""

from lab.harness import ALLOW
from test_host_paths import WRITTEN, HostCase

NPM = ("--allow", "@npm")


class SkippedFiles(HostCase):
    def setUp(self):
        super().setUp()
        self.write("package.json", "{}")
        self.write_script("~/bin/npm", "echo https://allowed.test/")
        self.put_on_path("~/bin")
        self.run_earlier("true")
        self.host("ln -s earlier/npmrc ~/.npmrc")

    def test_a_safety_setting_stops_the_run(self):
        self.write("~/earlier/npmrc", "fund=false\r\n ignore-scripts = true")
        for options in NPM, ALLOW:
            self.assert_stops(options, "npmrc has a safety setting", WRITTEN, "--hide")
            self.assertEqual(self.out("echo ran", *options, "--hide", "~/.npmrc"), "ran")
        self.write(".agentjail.conf", "hide = ~/.npmrc\n")
        self.assert_stops(NPM, "npmrc has a safety setting")

    def test_a_mirror_matters_only_with_a_network(self):
        self.write("~/earlier/npmrc", "@team:registry=https://other.test\n")
        self.assert_stops(NPM, "npmrc has a choice of registry")
        self.assertIn("npmrc is not used", self.jail("true").stderr)

    def test_other_settings_only_warn(self):
        self.write("~/earlier/npmrc", "# ignore-scripts=true\nfund=false\n//registry.test/:_authToken=made-up\n")
        self.assertIn(f"npmrc is not used: {WRITTEN}", self.jail("true", *NPM).stderr)

    def test_a_file_that_the_box_sees_is_not_lost(self):
        self.env["NPM_CONFIG_USERCONFIG"] = str(self.write("npmrc", "ignore-scripts=true"))
        self.assertEqual(self.out("cat $NPM_CONFIG_USERCONFIG", *NPM), "ignore-scripts=true")


class Caches(HostCase):
    def test_a_loader_that_a_box_made_does_not_bring_in_yarns_cache(self):
        archive = self.write("~/.yarn/berry/cache/private.zip", "private")
        self.write("package.json", "{}")
        self.write("~/.npmrc", "registry=https://allowed.test/\n")
        self.write_script("~/bin/yarn", "")
        self.put_on_path("~/bin")
        self.jail("touch .pnp.cjs")
        done = self.jail(f"cat {archive}")
        self.assertEqual(done.stdout, "")
        self.assertIn(f"add --ro {archive.parent}", done.stderr)
        for options in NPM, ("--ro", archive.parent):
            done = self.jail(f"cat {archive}", *options)
            self.assertEqual((done.stdout, done.stderr), ("private", ""))

    def test_hard_links_to_a_cache_are_reported(self):
        self.write("package.json", "{}")
        self.write("pyproject.toml")
        for file in "node_modules/.pnpm/a@1/node_modules/a/package.json", ".venv/lib/python3/site-packages/a-1.dist-info/METADATA":
            folder = file.split("/")[0]
            self.write(file, "{}")
            self.assertEqual(self.jail("true").stderr, "")
            self.host(f"ln {file} ~/cached")
            self.assertRegex(self.jail("true").stderr, f"{folder} has hard links.*\n  fix: add --protect {folder}")
            self.assertNotIn("hard links to a cache", self.jail("true", "--protect", folder).stderr)
            self.assert_only([f"cat {file}"], [f"echo >> {file}"], "--protect", folder)
            self.host("rm ~/cached")
