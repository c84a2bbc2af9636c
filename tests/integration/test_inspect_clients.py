# SPDX-License-Identifier: MIT
"""Real clients trust the run's CA with no set-up, and the inspector is confined."""

import os
import signal

from lab import layout, processes, servers
from lab.harness import ALLOW, CURL, Case

URL = "https://allowed.test"
INSPECT = (*ALLOW, "--inspect")
HELLO = "hello from allowed.test"
FETCH = f"import ssl, urllib.request as r; print(r.urlopen('{URL}', context=%s).read().decode())"

GO = f"""package main
import ("io"; "net/http"; "os")
func main() {{
    response, err := http.Get("{URL}")
    if err != nil {{ panic(err) }}
    io.Copy(os.Stdout, response.Body)
}}
"""
JAVA = f"""class Fetch {{
    public static void main(String[] words) throws Exception {{
        java.net.URI.create("{URL}").toURL().openStream().transferTo(System.out);
    }}
}}
"""


def inspectors():
    return [process for process in processes.running() if "inspector" in "".join(process.command[:1])]


class Clients(Case):
    seconds = 180

    def assert_fetches(self, script, *options):
        done = self.jail(script, *INSPECT, *options)
        self.assertEqual((done.stdout, done.stderr), (HELLO, ""))
        self.event(event="request", verdict="allow", status=200)

    def assert_asks_for(self, script, path, *options):
        done = self.jail(script, *INSPECT, *options)
        self.assertIn(path, [event["path"] for event in self.events(event="request", verdict="allow")], done.stderr)

    def test_curl_with_and_without_variables(self):
        self.assert_fetches(f"{CURL} {URL}")
        self.assert_fetches(f"env -i {CURL} {URL}")

    def test_git(self):
        self.assert_asks_for(f"git ls-remote {URL}/repo.git", "/repo.git/info/refs")

    def test_node(self):
        self.need_programs("node")
        self.assert_fetches(f"node -e \"fetch('{URL}').then(r => r.text()).then(console.log)\"")

    def test_python_with_strict_checks(self):
        strict = "(c := ssl.create_default_context(), setattr(c, 'verify_flags', ssl.VERIFY_X509_STRICT))[0]"
        self.assert_fetches(f'{layout.PYTHON} -c "{FETCH % strict}"')

    def test_a_certifi_with_a_bundle_of_its_own(self):
        self.write("modules/certifi/__init__.py", "version = 1\ndef where(): return '/nonexistent'\n")
        context = "ssl.create_default_context(cafile=certifi.where())"
        script = f"import certifi; assert certifi.version; {FETCH % context}"
        self.assert_fetches(f'{layout.PYTHON} -Bc "{script}"', "--env", f"PYTHONPATH={self.path('modules')}")
        self.assertIn("No module named 'certifi'", self.jail(f"{layout.PYTHON} -Sc 'import certifi'", *INSPECT).stderr)

    def test_go(self):
        self.need_programs("go")
        self.write("main.go", GO)
        self.assert_fetches("CGO_ENABLED=0 go run main.go")

    def test_java(self):
        self.need_programs("java", "keytool")
        self.write("Fetch.java", JAVA)
        self.assert_fetches("java Fetch.java")
        self.assertIn("agentjail", self.out("keytool -list -cacerts -storepass changeit", *INSPECT))

    def test_cargo(self):
        self.need_programs("cargo")
        self.write("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nb = { version = "1", registry = "lab" }\n')
        self.write("src/lib.rs")
        self.assert_asks_for(f"CARGO_REGISTRIES_LAB_INDEX={URL}/index cargo fetch", "/index/info/refs")

    def test_nothing_outside_the_box_trusts_it(self):
        before = layout.CA_BUNDLE.read_bytes()
        box = self.shell(*INSPECT)
        self.assertEqual(box.ask(f"{CURL} {URL}"), HELLO)
        self.assertEqual(layout.CA_BUNDLE.read_bytes(), before)
        self.assertEqual(box.ask("grep -rl PRIVATE /run/agentjail"), "")
        self.assertNotEqual(box.ask("cat /run/agentjail/ca.pem"), self.shell(*INSPECT).ask("cat /run/agentjail/ca.pem"))


class Inspector(Case):
    def test_it_runs_only_when_needed_and_ends_with_the_box(self):
        self.assertEqual(self.shell(*ALLOW).ask(f"{CURL} {URL}"), HELLO)
        self.assertEqual(inspectors(), [])
        box = self.shell(*INSPECT)
        (inspector,) = inspectors()
        confinement = [inspector.status[key] for key in ("Seccomp", "NoNewPrivs", "CapEff", "CapBnd")]
        self.assertEqual(confinement, ["2", "1", "0" * 16, "0" * 16])
        self.assertEqual(box.finish().returncode, 0)
        self.assertEqual(inspectors(), [])

    def test_its_death_ends_the_box(self):
        box = self.start("sleep 999", *INSPECT)
        os.kill(inspectors()[0].pid, signal.SIGKILL)
        done = box.finish()
        self.assertEqual(done.returncode, 125)
        self.assertIn("inspector", done.stderr)

    def test_a_slow_reader_of_a_large_body_costs_no_memory(self):
        box = self.shell(*INSPECT)
        self.assertEqual(box.ask(f"{CURL} {URL}/bytes/{200 << 20} | (sleep 1; wc -c)"), str(200 << 20))
        self.assertEqual(box.ask(f"head -c 100M /dev/zero | {CURL} -T - {URL}/up"), HELLO)
        self.assertEqual(len(servers.seen.requests[-1].body), 100 << 20)
        self.assertLess(int(inspectors()[0].status["VmHWM"].split()[0]), 48 << 10)

    def test_many_connections_at_once(self):
        got = self.out(f"{CURL} -Z --parallel-immediate --parallel-max 100 --no-progress-meter '{URL}/[1-400]'", *INSPECT)
        self.assertEqual(got.count(HELLO), 400)
        self.assertEqual(len(self.events(event="request", status=200)), 400)
