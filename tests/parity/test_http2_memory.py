# SPDX-License-Identifier: MIT
"""The bound on what HTTP/2 streams can make the inspector hold. It takes too much memory for CI."""

from lab import certificates, hosts, http2, processes
from lab.harness import Case


class Stalled(http2.Server):
    """Takes any number of streams, and gives them no credit."""

    def handle(self):
        self.request.sendall(http2.frame(4, 0, 0))
        while self.request.recv(1 << 20):
            pass


def fill_every_window():
    import ssl
    import urllib.request

    post, content = b"\x83\x87\x84\x01\x0aspare.test", bytes(1 << 14)
    peers = [http2.Client("spare.test") for _ in range(4)]
    for peer in peers:
        while not peer.counts["RemoteSettingsChanged"]:
            peer.receive()
        for stream in range(1, 2000, 2):
            peer.socket.sendall(http2.frame(1, 4, stream, post) + http2.frame(0, 0, stream, content) * 16)
    print("full")
    input()
    print(urllib.request.urlopen("https://allowed.test/", context=ssl.create_default_context()).status)


class Memory(Case):
    seconds = 180

    def test_stalled_uploads_are_reset_at_the_limit(self):
        tls = certificates.issue("spare", ["spare.test"])
        tls.set_alpn_protocols(["h2"])
        self.serve(hosts.SPARE, 443, Stalled, tls)
        box = self.start_python(fill_every_window, "--allow", "spare.test", "--allow", "allowed.test", "--inspect")
        self.assertEqual(box.read(), "full")
        self.until(lambda: self.events(reason="the inspector is out of descriptors or memory"), "a stream to be reset")
        (inspector,) = [process for process in processes.running() if process.command[:1] == ["agentjail-inspector"]]
        self.assertLess(int(inspector.status["VmHWM"].split()[0]), 1 << 20)
        self.assertEqual(box.ask(""), "200")
