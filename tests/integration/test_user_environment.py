# SPDX-License-Identifier: MIT
"""What the terminal, the shell, Playwright and language runtimes look for in a box."""

from lab import layout
from lab.harness import Case, not_with

CACHE = "~/.cache/ms-playwright"


class Terminal(Case):
    def test_a_terminal_that_the_system_does_not_know(self):
        self.write("~/odd.ti", "odd|an odd terminal,\n\tcolors#77,\n")
        self.env["TERM"] = "odd"
        self.assert_fails(self.jail("tput colors"), "unknown terminal")
        for variable, folder in (("TERMINFO", "a/terminfo"), ("TERMINFO_DIRS", "b/terminfo"), ("UNUSED", ".terminfo")):
            with self.subTest(variable):
                self.host(f"mkdir -p ~/{folder}; tic -o ~/{folder} ~/odd.ti")
                self.env[variable] = f"{layout.HOME}/{folder}"
                self.assertEqual(self.out("tput colors"), "77")
                del self.env[variable]

    def test_a_variable_does_not_bring_in_the_home(self):
        self.write("~/private", "kept")
        self.env["TERMINFO"] = str(layout.HOME)
        self.assert_only(["cat file"], ["cat ~/private"])

    def test_readline_has_its_settings(self):
        self.env["TERM"] = "xterm"
        script = "bash -ic 'bind -v' 2>/dev/null | grep bell-style"
        self.write("~/.inputrc", "set bell-style none\n")
        self.assertEqual(self.out(script), "set bell-style none")
        self.env["INPUTRC"] = str(self.write("~/.config/readline/inputrc", "set bell-style visible\n"))
        self.assertEqual(self.out(script), "set bell-style visible")

    def test_the_terminal_is_known_but_cannot_be_driven(self):
        self.env |= {"VTE_VERSION": "7", "KITTY_WINDOW_ID": "1", "KITTY_LISTEN_ON": "unix:/a", "TMUX": "/tmp/a,1,0"}
        self.write("~/.bashrc", "export TOKEN=made-up\n")
        self.assertEqual(self.out("echo $VTE_VERSION$KITTY_WINDOW_ID$KITTY_LISTEN_ON$TMUX"), "71")
        self.assertRegex(self.subcommand("explain").stdout, r"(?s)Left out.*--ro ~/\.bashrc.*--env TMUX")
        self.assertNotIn("is left out", self.subcommand("explain", "--ro", self.path("~/.bashrc"), "--env=TMUX").stdout)


class Playwright(Case):
    def install(self, folder):
        self.write_script(f"{folder}/chromium_headless_shell-1200/chrome", "true")
        self.write(f"{folder}/mcp-chrome-1234/Cookies", "made up")
        return str(self.path(folder))

    def test_its_browsers_enter_and_its_profiles_do_not(self):
        self.install(CACHE)
        permitted = [f"{CACHE}/chromium*/chrome", f"mkdir {CACHE}/firefox-1"]
        self.assert_only(permitted, [f"cat {CACHE}/mcp-chrome-1234/Cookies", f"echo > {CACHE}/chromium_headless_shell-1200/chrome"])
        self.assertFalse(self.path(f"{CACHE}/firefox-1").exists())

    def test_a_folder_of_the_users_choice(self):
        self.env["XDG_CACHE_HOME"] = self.install("~/cache/ms-playwright").removesuffix("/ms-playwright")
        self.assert_only([f"{CACHE}/chromium*/chrome"], [])
        self.env["PLAYWRIGHT_BROWSERS_PATH"] = self.install("~/browsers")
        self.assert_only(["$PLAYWRIGHT_BROWSERS_PATH/chromium*/chrome"], ["cat ~/browsers/mcp-chrome-1234/Cookies"])


@not_with("--tier gvisor")
class Cgroup(Case):
    """The tree is made up, since a test may not set limits. tests/vm has the real one."""

    READ = "cat /sys/fs/cgroup/memory.max"

    def limit(self, memory):
        script = f"""mount -t tmpfs -o mode=755 lab /sys/fs/cgroup; cd /sys/fs/cgroup; touch cgroup.controllers
            own=.$(sed -n 's/^0:://p' /proc/self/cgroup); mkdir -p $own; echo {memory} > $own/memory.max; cd "$OLDPWD"; exec "$@" """
        self.wrapper = ["unshare", "-m", "sh", "-ec", script, "sh"]

    def test_a_limit_is_seen_in_a_container_and_by_an_agent(self):
        self.limit(1 << 30)
        self.assertEqual(self.out(self.READ, "--profile=claude"), str(1 << 30))
        self.assertIn("container=yes", self.subcommand("explain").stdout)
        self.env["container"] = "yes"
        self.assert_only([self.READ], ["echo max > /sys/fs/cgroup/memory.max"])

    def test_the_tree_stays_out_without_a_limit_or_with_clone3(self):
        self.env["container"] = "yes"
        self.limit("max")
        self.assert_fails(self.jail(self.READ), "No such file")
        self.limit(1 << 30)
        self.assert_fails(self.jail(self.READ, "--seccomp=nested"), "No such file")
        self.assertIn("default filter", self.subcommand("explain", "--seccomp=nested").stdout)
