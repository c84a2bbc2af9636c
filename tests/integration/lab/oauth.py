# SPDX-License-Identifier: MIT
"""An OAuth provider whose refresh tokens work once, with the model API behind its access tokens.

Every token has "REAL" in it, so that a search can find any of them.
"""

import base64
import json
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from . import certificates, hosts, model, servers
from .harness import Case

HOSTS = (
    "api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com", "api.openai.com",
    "oauth2.googleapis.com", "cloudcode-pa.googleapis.com", "spare.test",
)
SCOPE = "user:inference user:profile"
OPENAI_CLAIMS = {"chatgpt_account_id": "account-1", "chatgpt_plan_type": "plus", "chatgpt_compute_residency": "eu"}


def jwt(signature: str, expiry: float = 4e9) -> str:
    claims = {"exp": int(expiry), "jti": signature, "email": "dev@example.test", "https://api.openai.com/auth": OPENAI_CLAIMS}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "RS256"}, claims))
    return ".".join([*parts, signature])


@dataclass
class State:
    generation: int = 1  # of the one valid refresh token
    uses_jwts: bool = False
    grants: list[model.Json] = field(default_factory=list)
    rejected: int = 0
    reply: tuple[int, bytes] | None = None  # in place of the real one
    lock: threading.Lock = field(default_factory=threading.Lock)
    may_reply: threading.Event = field(default_factory=threading.Event)

    def tokens(self, name: object) -> model.Json:
        access = f"REAL-access-{name}"
        return {"access_token": jwt(access, time.time() + 7200) if self.uses_jwts else access, "id_token": jwt(f"REAL-id-{name}"),
                "refresh_token": f"REAL-refresh-{name}", "expires_in": 7200, "scope": SCOPE, "token_type": "Bearer"}

    def grant(self, fields: model.Json) -> model.Json | None:
        with self.lock:
            self.grants.append(fields)
            if fields.get("grant_type") == "authorization_code":
                return self.tokens(fields["code"])
            if fields.get("refresh_token") != f"REAL-refresh-{self.generation}":
                self.rejected += 1
                return None
            self.generation += 1
            return self.tokens(self.generation)


class Provider(model.Model):
    state = State()

    def answer(self, request: servers.Request) -> None:
        state, path = self.state, request.path.partition("?")[0]
        if path.endswith("/token"):
            tokens = state.grant(model.parse_body(request) or dict(parse_qsl(request.body.decode())))
            state.may_reply.wait()
            if state.reply:
                self.send(state.reply[1], state.reply[0])
            else:
                self.reply(tokens or {"error": "invalid_grant", "error_description": request.body.decode()}, 200 if tokens else 400)
        elif path == "/echo":
            self.send(request.headers.get("authorization", "").encode())
        elif path == "/tokeninfo":
            self.reply({"expires_in": 3600, "scope": SCOPE})
        elif path.endswith("/accounts/check"):
            routing = dict.fromkeys(("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT")
            self.reply({"accounts": [{"id": OPENAI_CLAIMS["chatgpt_account_id"], **routing}]})
        elif path.endswith(":loadCodeAssist"):
            self.reply({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"})
        elif path.startswith("/v1internal:") and path.endswith("enerateContent"):
            body = model.parse_body(request)["request"]
            results = model.tool_results(body)
            model.script.results = max(model.script.results, results, key=len)
            reply = {"response": model.gemini_response(model.next_turn(body, results, model.script.commands))}
            self.reply([reply] if "stream" in path else reply)
        elif path.startswith("/v1internal:"):
            self.reply({})
        else:
            super().answer(request)


def serve(case: Case) -> State:
    """Answers for HOSTS until the test ends."""
    state = Provider.state = State()
    state.may_reply.set()
    case.addCleanup(state.may_reply.set)
    case.serve(hosts.SPARE, 443, Provider, certificates.issue("oauth", HOSTS))
    servers.zone |= dict.fromkeys(HOSTS, [hosts.SPARE])
    return state


def bearers(path: str) -> list[str]:
    """What the requests whose path contains `path` were sent with. Of a JWT it is the signature."""
    values = [request.headers.get("authorization", "") for request in servers.seen.requests if path in request.path]
    return [value.removeprefix("Bearer ").rpartition(".")[2] for value in values]
