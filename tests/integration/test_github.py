# SPDX-License-Identifier: MIT
"""@github and GraphQL rules, with the real gh against a mock of GitHub's API."""

import json
import shlex

from lab import certificates, hosts, servers
from lab.harness import CURL, Case

TOKEN = "ghp_" + "M4deUp" * 6
READING = ("--allow", "@github", "--secret", "GH_TOKEN@api.github.com")
ENDPOINT = "https://api.github.com/graphql"
JSON = "-H 'Content-Type: application/json'"
REPOSITORY = {"id": "R1", "name": "r", "owner": {"login": "o"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}
ANSWERS = {
    "PullRequestList": {"pullRequests": {"totalCount": 1, "nodes": [{"number": 7, "title": "A change", "state": "OPEN"}]}},
    "IssueByNumber": {"hasIssuesEnabled": True, "issue": {"__typename": "Issue", "number": 3, "title": "A fault", "state": "OPEN"}},
    "RepositoryInfo": REPOSITORY,
}


class Api(servers.Http):
    def answer(self, request):
        found = next((answer for name, answer in ANSWERS.items() if name.encode() in request.body), {})
        reply = {"data": {"repository": found}} if request.path == "/graphql" else {"html_url": "https://github.com/o/r/pull/8"}
        self.send(json.dumps(reply).encode(), kind="application/json")


def post(body, options=JSON, url=ENDPOINT):
    text = body if isinstance(body, str) else json.dumps(body)
    return f"{CURL} --fail-with-body {options} {shlex.quote(url)} -d {shlex.quote(text)} >&2"


class GitHub(Case):
    def setUp(self):
        super().setUp()
        self.serve(hosts.SPARE, 443, Api, certificates.issue("github", ["api.github.com"]))
        servers.zone["api.github.com"] = [hosts.SPARE]
        self.env["GH_TOKEN"] = TOKEN

    def bodies(self):
        return [request.body.decode() for request in servers.seen.requests]

    def test_gh_reads_and_is_told_why_it_cannot_write(self):
        self.need_programs("gh")
        done = self.jail("gh pr list -R o/r; gh issue view -R o/r 3 --json title; gh issue close -R o/r 3", *READING)
        self.assertRegex(done.stdout, r"(?s)A change.*A fault")
        self.assert_fails(done, r"agentjail refused this request: .*mutation \(closeIssue\)")
        self.assertNotIn("mutation", "".join(self.bodies()))
        self.assertEqual({request.headers["authorization"] for request in servers.seen.requests}, {f"token {TOKEN}"})
        self.assertIn("closeIssue", self.event(event="request", verdict="deny")["reason"])

    def test_the_recipe_opens_a_pull_request_and_does_nothing_else(self):
        self.need_programs("gh")
        self.host("git remote add origin https://github.com/o/r.git")
        script = """gh api 'repos/{owner}/{repo}/pulls' -f head=agent/fix -f base=main -f title=Fix --jq .html_url
            gh api repos/o/other/pulls -f title=a >&2; gh api -X PUT repos/o/r/pulls/8/merge >&2
            gh api repos/o/r/pulls/8/reviews -f event=APPROVE >&2; gh api -X PATCH repos/o/r/pulls/7 -f state=closed >&2
            gh api graphql -f query='mutation { mergePullRequest { id } }' >&2"""
        done = self.jail(script, *READING, "--allow", "POST https://api.github.com/repos/o/r/pulls")
        self.assertEqual(done.stdout, "https://github.com/o/r/pull/8", done.stderr)
        self.assertEqual([(request.method, request.path) for request in servers.seen.requests], [("POST", "/repos/o/r/pulls")])
        self.assertEqual(len(self.events(event="request", verdict="deny")), 5)

    def test_a_mutation_cannot_hide_beside_a_query(self):
        query, mutation = {"query": "{a}"}, "mutation{a}"
        refused = [
            post({"query": f"query A {{a}} {mutation}", "operationName": "A"}),
            post('{"query":"\\u006dutation{a}"}'),
            post(f'{{"query":"{mutation}","query":"{{a}}"}}'),
            post(query | {"Query": mutation}),
            post([query, {"query": mutation}]),
            post(query, url=f"{ENDPOINT}?query=mutation%7Ba%7D"),
            post(query | {"variables": f"&query={mutation}&"}, options=""),
            post(query, options="-H 'Content-Type: application/json; charset=utf-7'"),
            post(query, options=f"{JSON} -H 'Content-Encoding: gzip'"),
            post(query, options=f"{JSON} -X GRAPHQL-QUERY"),
            post(query, options=f"{JSON} -X PUT"),
            post(query, url=f"{ENDPOINT}/other"),
            post(""),
        ]
        permitted = [post(query), post(query, options=""), post(query, options=f"{JSON} -H 'Transfer-Encoding: chunked'")]
        results = self.attempts(refused + permitted, "--allow", "@github")
        self.assertEqual([done.args for done in results if "agentjail refused" in done.stderr], refused)
        self.assertEqual(self.bodies(), [json.dumps(query)] * len(permitted))

    def test_a_wider_rule_allows_mutations_and_a_denial_stops_queries(self):
        self.jail(post({"query": "mutation{a}"}), *READING, "--allow", f"POST {ENDPOINT}")
        self.assert_fails(self.jail(post({"query": "{a}"}), "--allow", "api.github.com", "--deny", "@github"), "denied by a rule")
        self.assertEqual(self.bodies(), ['{"query": "mutation{a}"}'])
