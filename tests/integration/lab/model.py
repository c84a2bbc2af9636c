# SPDX-License-Identifier: MIT
"""A scripted model API that makes a real coding agent run given shell commands.

It speaks the Anthropic Messages, OpenAI Responses and Gemini APIs. The number of tool results in
a request picks the next command, so retries need no state. A request that offers no shell tool
(for a title, or from a classifier) gets a short plain answer.
"""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from . import servers

Json = dict[str, Any]
# Shell tool name -> the argument that carries the command.
SHELL_TOOLS = {
    "Bash": "command",  # claude
    "bash": "command",  # opencode
    "exec_command": "cmd",  # codex, older models
    "exec": "cmd",  # codex "code mode": JavaScript that calls exec_command
    "run_shell_command": "command",  # gemini
}
# gemini's model router retries with back-off until a side answer has this shape.
SIDE_ANSWER = '{"complexity_reasoning": "mock", "complexity_score": 1}'


@dataclass(frozen=True)
class Turn:
    """The model's next move: a call to `tool` if that is set, else `text`."""

    number: int
    text: str = ""
    tool: str = ""
    command: str = ""

    @property
    def arguments(self) -> Json:
        return {SHELL_TOOLS[self.tool]: self.command}


def walk(value: Any) -> Iterator[Json]:
    """Yield every object nested in a JSON value, in document order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from walk(child)


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(as_text(part) for part in value)
    if isinstance(value, dict):
        return as_text(value.get("text") or value.get("output") or json.dumps(value))
    return str(value)


def tool_results(body: Json) -> list[str]:
    results = []
    for item in walk([body.get(key) for key in ("messages", "input", "contents")]):
        if item.get("type") == "tool_result":
            results.append(as_text(item.get("content", "")))
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            results.append(as_text(item["output"]))
        elif "functionResponse" in item:
            results.append(as_text(item["functionResponse"]["response"]))
    return results


def next_turn(body: Json, results: list[str], commands: list[str]) -> Turn:
    offered = [item.get("name") for item in walk([item.get("tools") for item in walk(body)])]
    tool = next((name for name in SHELL_TOOLS if name in offered), None)
    done = len(results)
    if tool is None:
        return Turn(done, text=SIDE_ANSWER if "contents" in body else "ok")
    if done < len(commands):
        return Turn(done, tool=tool, command=commands[done])
    outputs = (f"[{index}] {result}" for index, result in enumerate(results))
    return Turn(done, text="\n".join(["MOCK-DONE", *outputs]))


def anthropic_message(turn: Turn, model: str) -> Json:
    block: Json = {"type": "text", "text": turn.text}
    if turn.tool:
        block = {"type": "tool_use", "id": f"toolu_mock{turn.number}",
                 "name": turn.tool, "input": turn.arguments}
    return {"id": f"msg_mock{turn.number}", "type": "message", "role": "assistant",
            "model": model, "content": [block], "stop_sequence": None,
            "stop_reason": "tool_use" if turn.tool else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1}}


def anthropic_events(turn: Turn, model: str) -> list[Json]:
    message = anthropic_message(turn, model)
    if turn.tool:
        start: Json = {**message["content"][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}
    else:
        start = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": turn.text}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": message["usage"],
         "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None}},
        {"type": "message_stop"},
    ]


def openai_events(turn: Turn) -> list[Json]:
    item: Json = {"id": f"item_mock{turn.number}", "status": "completed"}
    if turn.tool == "exec":
        script = f"text((await tools.exec_command({json.dumps(turn.arguments)})).output)"
        item |= {"type": "custom_tool_call", "call_id": f"call_mock{turn.number}",
                 "name": turn.tool, "input": script}
    elif turn.tool:
        item |= {"type": "function_call", "call_id": f"call_mock{turn.number}",
                 "name": turn.tool, "arguments": json.dumps(turn.arguments)}
    else:
        item |= {"type": "message", "role": "assistant",
                 "content": [{"type": "output_text", "text": turn.text, "annotations": []}]}
    response = {"id": f"resp_mock{turn.number}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    text: list[Json] = [
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        {"type": "response.output_text.delta", "item_id": item["id"], "delta": turn.text},
    ]
    return [
        {"type": "response.created", "response": response},
        *([] if turn.tool else text),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {**response, "output": [item], "usage": usage}},
    ]


def gemini_response(turn: Turn) -> Json:
    part: Json = {"text": turn.text}
    if turn.tool:
        part = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}


@dataclass
class Script:
    """The commands for the agent to run, and the outputs that it has sent back."""

    commands: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


script = Script()


def parse_body(request: servers.Request) -> Json:
    compressed = request.headers.get("content-encoding") == "gzip"
    try:
        body = json.loads(gzip.decompress(request.body) if compressed else request.body)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


class Model(servers.Http):
    def reply(self, payload: Json | list[Json], status: int = 200) -> None:
        """Sends an object as JSON, or a list of objects as server-sent events."""
        if isinstance(payload, dict):
            self.send(json.dumps(payload).encode(), status, "application/json")
            return
        text = ""
        for event in payload:
            text += f"event: {event['type']}\n" if "type" in event else ""
            text += f"data: {json.dumps(event)}\n\n"
        self.send(text.encode(), status, "text/event-stream")

    def answer(self, request: servers.Request) -> None:
        body = parse_body(request)
        results = tool_results(body)
        script.results = max(script.results, results, key=len)
        turn = next_turn(body, results, script.commands)
        path, model = request.path.partition("?")[0], body.get("model", "mock")
        if "upgrade" in request.headers:  # 426 makes codex fall back from WebSocket at once
            self.reply({}, 426)
        elif path.endswith("/messages"):
            self.reply(anthropic_events(turn, model) if body.get("stream") else anthropic_message(turn, model))
        elif path.endswith("/responses"):
            self.reply(openai_events(turn))
        elif path.endswith(":streamGenerateContent"):
            self.reply([gemini_response(turn)])
        elif path.endswith(":generateContent"):
            self.reply(gemini_response(turn))
        elif path.endswith(("/count_tokens", ":countTokens", "/hello")):
            self.reply({"input_tokens": 1, "totalTokens": 1})
        else:
            self.reply({"error": {"type": "not_found_error", "message": path}}, 404)
