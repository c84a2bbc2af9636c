# SPDX-License-Identifier: MIT
"""job.yaml: a real API server admits it, the real controller makes its pods, and podman runs them."""

import json
from pathlib import Path

from engine import IMAGE, Engine, shipped
from lab import certificates, filesystem, layout
from lab.forge import HTTPS, Forge
from lab.harness import CURL

PROGRAMS = layout.AGENTS / "kubernetes/bin"
ETCD = "http://127.0.0.1:2379"
TASKS = {
    "policy.conf": "proc = host\nallow = allowed.test\n",
    "task-0": f"{CURL} https://allowed.test >fetched\n",
    "task-1": f"echo two >file\n{CURL} https://denied.test\n",
}


class Cluster(Engine, Forge):
    """Has the namespaces `baseline` and `restricted`, which enforce those levels, and no node."""

    rootless = True  # root's pods need cgroups
    seconds = 300

    def setUp(self):
        super().setUp()
        self.env["PATH"] += f":{PROGRAMS}"
        self.need_programs("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
        filesystem.give(Path("/srv"))
        self.daemons = {}
        certificates.issue("api", [], ["127.0.0.1"])
        key, certificate = (layout.CERTIFICATES / f"api.{kind}" for kind in ("key", "pem"))
        filesystem.give(key)
        tokens = self.write("/srv/tokens.csv", "made-up-token,admin,admin,system:masters\n")
        self.env["KUBECONFIG"] = "/srv/kubeconfig"
        self.host(f"""
            openssl genrsa -out /srv/rsa
            kubectl config set-cluster lab --server https://127.0.0.1:6443 --certificate-authority {certificates.CA}
            kubectl config set-credentials admin --token made-up-token
            kubectl config set-context lab --cluster lab --user admin
            kubectl config use-context lab""")
        self.daemon(f"etcd --data-dir /srv/etcd --unsafe-no-fsync --listen-client-urls {ETCD} --advertise-client-urls {ETCD}")
        self.daemon(f"""kube-apiserver --etcd-servers {ETCD} --bind-address 127.0.0.1 --advertise-address 192.0.2.1
            --tls-cert-file {certificate} --tls-private-key-file {key} --token-auth-file {tokens}
            --service-account-issuer https://cluster.test --service-account-key-file /srv/rsa --service-account-signing-key-file /srv/rsa""")
        self.wait_for("kubectl get --raw /readyz")
        self.daemon("kube-controller-manager --kubeconfig /srv/kubeconfig --controllers job,serviceaccount --leader-elect=false --secure-port 0")
        for level in "baseline", "restricted":
            self.host(f"kubectl create namespace {level}; kubectl label namespace {level} pod-security.kubernetes.io/enforce={level}")
            self.wait_for(f"kubectl -n {level} get serviceaccount default")

    def daemon(self, words):
        with open(f"/srv/{words.split()[0]}.log", "w") as log:
            self.daemons[log.name] = self.spawn(*words.split(), stdout=log, stderr=log)

    def wait_for(self, script):
        while self.call("bash", "-c", f"{script} || ! sleep 1").returncode:
            for log, daemon in self.daemons.items():
                self.assertIsNone(daemon.poll(), self.read(log)[-2000:])

    def get(self, namespace, what):
        return json.loads(self.host(f"kubectl -n {namespace} get {what} -o json"))

    def pods(self, namespace):
        self.wait_for(f"[ $(kubectl -n {namespace} get pods -o name | wc -l) = 2 ]")
        return self.get(namespace, "pods")["items"]

    def play(self, pod, tasks):
        """Podman 4.3 knows no Job, and takes a seccomp profile only from an annotation."""
        (container,) = pod["spec"]["containers"]
        profile = container["securityContext"]["seccompProfile"]["localhostProfile"]
        name = pod["metadata"]["name"]
        pod["metadata"]["annotations"][f"container.seccomp.security.alpha.kubernetes.io/{container['name']}"] = f"localhost/{profile}"
        self.write(f"/srv/seccomp/{profile}", shipped("seccomp.json").read_text())
        pod["spec"]["hostNetwork"] = True
        self.write("/srv/pod.yaml", f"{json.dumps(tasks)}\n---\n{json.dumps(pod)}\n")
        self.host("podman kube play --quiet --seccomp-profile-root /srv/seccomp /srv/pod.yaml")
        status = self.host(f"podman wait {name}-task")
        self.host(f"podman pod rm -f {name}; podman volume rm -f scratch agentjail-tasks")
        return status

    def test_the_job(self):
        self.serve_https()
        job = shipped("job.yaml").read_text().replace("IMAGE", IMAGE).replace("https://git.example/project.git", f"{HTTPS}/public.git")
        self.write("/srv/job.yaml", job)
        for level in "restricted", "baseline":
            done = self.call("kubectl", "-n", level, "apply", "--warnings-as-errors", "-f", "/srv/job.yaml")
            self.assertEqual(done.returncode, 0, done.stderr)
            pods = self.pods(level)

        unconfined = json.loads(json.dumps(pods[0]))
        unconfined["metadata"] = {"name": "unconfined"}
        unconfined["spec"]["containers"][0]["securityContext"]["seccompProfile"] = {"type": "Unconfined"}
        self.assert_fails(self.call("kubectl", "-n", "baseline", "create", "-f", "-", input=json.dumps(unconfined)), 'violates PodSecurity "baseline')

        tasks = self.get("baseline", "configmap agentjail-tasks")
        self.write("/srv/policy.conf", tasks["data"]["policy.conf"])
        self.host("$AJ explain --policy /srv/policy.conf")
        pods.sort(key=lambda pod: pod["metadata"]["name"])
        statuses = [self.play(pod, tasks | {"data": TASKS}) for pod in pods]

        results = self.path("~/results")
        self.host(f"mkdir {results}; podman unshare sh -c 'tar -cC $(podman volume inspect -f {{{{.Mountpoint}}}} agentjail-results) .' | tar -xC {results}")
        self.assertEqual(statuses, ["0", "6"])
        self.assertEqual(self.host(f"cat {results}/*/status").split(), statuses)
        self.assertIn("denied.test", self.read(f"{results}/1/output"))
        self.host(f"git apply {results}/0/changes.patch {results}/1/changes.patch")
        self.assertEqual((self.read("fetched"), self.read("file")), ("hello from allowed.test\n", "two\n"))
        self.assertRegex(self.host(f"$AJ report {results}/*/log.jsonl"), r"(?s)(?=.*2 runs)(?=.*allowed\.test)(?=.*denied\.test)")
