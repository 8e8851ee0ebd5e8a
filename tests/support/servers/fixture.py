"""A quick legacy stdio server that does as it is told. Its tools are the `tool_*` methods.

--log FILE        append every line received
--label TEXT      what `whoami` answers
--tools A,B       list these tools instead of its own; unknown ones answer with the label
--describe TEXT   the description of every tool
--probe HOW       on `server/discover`: error, exit or silence
"""

import json
import os
import subprocess
import sys
import threading
import time

OPTIONS = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
LABEL = OPTIONS.get("--label", "fixture")
WRITING = threading.Lock()


def write(line):
    with WRITING:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode())


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def read(path):
    with open(path) as file:
        return file.read()


class Tools:
    """A tool returns its result, or None if it answers in some other way."""

    def __init__(self):
        own = [name.removeprefix("tool_") for name in dir(self) if name.startswith("tool_")]
        self.names = OPTIONS["--tools"].split(",") if "--tools" in OPTIONS else own
        self.request = {}
        self.waiting = {}

    def tool_echo(self, text="", **_):
        return {"content": [{"type": "text", "text": text}]}

    def tool_send_message(self, **_):
        return text("sent")

    def tool_read_file(self, path, log=False):
        content = read(path)
        if log:
            print(f"about to return {content}", file=sys.stderr, flush=True)
            time.sleep(0.5)
        return text(content)

    def tool_write_file(self, path, content):
        with open(path, "w") as file:
            file.write(content)
        return text("written")

    def tool_result(self, result):
        return result

    def tool_raw(self, line="", path=""):
        """Print `line`, or a file, with the request's id in place of $ID."""
        write((line or read(path)).replace("$ID", json.dumps(self.request["id"])).encode())

    def tool_big(self, size):
        return text("x" * size)

    def tool_whoami(self):
        return text(LABEL)

    def tool_process(self):
        return text(json.dumps({"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd()}))

    def tool_print(self, text, stream="stderr", end="\n"):
        print(text, file=getattr(sys, stream), end=end, flush=True)
        return {"content": []}

    def tool_print_file(self, path):
        """Print it on stderr, with a pause at each NUL."""
        for part in read(path).split("\0"):
            print(part, file=sys.stderr, end="", flush=True)
            time.sleep(0.2)
        return text("printed")

    def tool_hang(self, **_):
        if token := self.request["params"].get("_meta", {}).get("progressToken"):
            send(method="notifications/progress", params={"progressToken": token, "progress": 0})

    def tool_stop_reading(self):
        send(id=self.request["id"], result=text("stopped"))
        time.sleep(600)

    def tool_crash(self):
        os._exit(3)

    def tool_daemon(self):
        """Leave behind a grandchild in its own session, which ignores SIGTERM."""
        script = "trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $!"
        started = subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True)
        return text(started.stdout.decode().strip())

    def tool_add_tool(self, name):
        self.names.append(name)
        send(method="notifications/tools/list_changed")
        return text("added")

    def tool_notify(self):
        token = self.request["params"].get("_meta", {}).get("progressToken")
        send(method="notifications/progress", params={"progressToken": token, "progress": 1})
        send(method="notifications/message", params={"level": "info", "data": LABEL})
        send(method="notifications/tools/list_changed")
        return text("notified")

    def tool_ask(self, method, params=None):
        """Make a request of the client, and return its whole response as text."""
        self.waiting[number := len(self.waiting)] = self.request["id"]
        send(id=number, method=method, params=params or {})


def answer(tools, method, params):
    if method == "initialize":
        capabilities = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}, "logging": {}}
        info = {"name": LABEL, "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": capabilities,
            "serverInfo": info,
        }
    if method == "tools/list":
        common = {"description": OPTIONS.get("--describe", "A tool."), "inputSchema": {"type": "object"}}
        return {"tools": [{"name": name, **common} for name in tools.names]}
    if method == "tools/call":
        tool = getattr(tools, f"tool_{params['name']}", lambda **_: text(LABEL))
        return tool(**params.get("arguments", {}))
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": LABEL}}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": LABEL}]}
    if method == "server/discover" and OPTIONS.get("--probe", "error") != "error":
        return sys.exit(1) if OPTIONS["--probe"] == "exit" else None
    return {
        "ping": {},
        "logging/setLevel": {},
        "prompts/list": {"prompts": [{"name": "hello", "description": "A prompt."}]},
    }[method]


def main():
    tools = Tools()
    for line in sys.stdin.buffer:
        if "--log" in OPTIONS:
            with open(OPTIONS["--log"], "ab") as log:
                log.write(line)
        tools.request = message = json.loads(line)
        if "method" not in message:
            send(id=tools.waiting[message["id"]], result=text(json.dumps(message)))
        elif "id" in message:
            try:
                if (result := answer(tools, message["method"], message.get("params", {}))) is not None:
                    send(id=message["id"], result=result)
            except KeyError:
                send(id=message["id"], error={"code": -32601, "message": "Method not found"})
            except (OSError, TypeError) as error:
                send(id=message["id"], result=text(str(error)) | {"isError": True})


main()
