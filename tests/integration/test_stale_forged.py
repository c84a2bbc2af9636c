# SPDX-License-Identifier: MIT
"""git's objects and attributes are the box's to write, and `apply --held` still writes only what it shows."""

from lab.harness import Case

PROTECT = ("--protect", "settings")
BODY = "1\n2\n3\n4\n5\n6\n7\n8\n"
STAGE = "/usr/bin/git update-index --cacheinfo 100644,$new,settings"


class Forged(Case):
    def setUp(self):
        super().setUp()
        self.write("settings", f"first\n{BODY}last\n")
        self.host("git add -A; git commit -qm settings")

    def test_an_old_version_that_was_overwritten_hides_no_line(self):
        self.jail(f"""loose() {{ echo .git/objects/${{1:0:2}}/${{1:2}}; }}
            fake=$(sed s/first/unseen/ settings | git hash-object -w --stdin)
            new=$(sed 's/first/unseen/; s/last/seen/' settings | git hash-object -w --stdin)
            cp -f $(loose $fake) $(loose $(git rev-parse :settings)); {STAGE}""", *PROTECT)
        self.assertRegex(self.subcommand("apply", "--held").stdout, r"(?s)\+unseen\n.*\+seen\n")
        self.assertEqual(self.read("settings"), f"unseen\n{BODY}seen\n")

    def test_what_an_attribute_adds_is_shown(self):
        self.jail(f"echo 'settings ident' > .gitattributes; new=$(echo '$Id$' | git hash-object -w --stdin); {STAGE}", *PROTECT)
        shown = self.subcommand("apply", "--held").stdout
        self.assertRegex(self.read("settings"), r"^\$Id: \w+ \$\n$")
        self.assertIn("+" + self.read("settings"), shown)
