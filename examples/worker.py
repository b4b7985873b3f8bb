"""A worker that speaks gpm's child protocol with the standard library alone.

    gpm start examples/worker.py -i 4 --wait-ready
    gpm config set worker factor 3
    seq 10 | gpm map worker
"""
import json
import os
import socket
from typing import Any


def serve(channel: socket.socket) -> None:
    def send(value: Any) -> None:
        channel.sendall(json.dumps(value).encode() + b"\n")

    config: dict[str, Any] = {}
    send({"type": "gpm:subscribe"})
    send("ready")
    for line in channel.makefile("rb"):
        if not line.endswith(b"\n"):  # The daemon ended in the middle of this line.
            return
        match json.loads(line):
            case {"type": "config", "data": data}:
                config = data
            case {"type": "call", "id": call, "data": int(number) | float(number)}:
                send({"type": "reply", "id": call, "data": number * config.get("factor", 2)})
            case {"type": "call", "id": call}:
                send({"type": "reply", "id": call, "error": "not a number"})


# The connection ends when one daemon takes over from another. Then dial again.
while True:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["GPM_CHANNEL"])
        try:
            serve(connection)
        except ConnectionError:
            pass
