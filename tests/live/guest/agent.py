"""Runs in the guest, and answers the calls that arrive on its serial port, a line of JSON each."""

import glob
import json
import os
import socket
import subprocess
import traceback

children = {}


def shell(script):
    done = subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    return done.returncode, done.stdout


def spawn(words, log_path):
    with open(log_path, "wb") as log:
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    children[child.pid] = child
    return child.pid


def status(pid):
    return children[pid].poll()


def end(pid, signal_number):
    children[pid].send_signal(signal_number)
    return children.pop(pid).wait()


def read(path):
    with open(path, errors="replace") as file:
        return file.read()


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


def control(request):
    """Asks Headgate as headgatectl would, which takes far longer to start."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("/run/headgate/control.sock")
        connection.sendall(json.dumps({"version": 1, **request}).encode() + b"\n")
        return json.loads(connection.makefile().readline())["result"]


def serve():
    calls = {call.__name__: call for call in (shell, spawn, status, end, read, write, control)}
    port = os.open(*glob.glob("/dev/vport*p1"), os.O_RDWR)
    with open(port) as requests, open(os.dup(port), "w") as answers:
        print("up", file=answers, flush=True)
        for line in requests:
            name, *arguments = json.loads(line)
            try:
                answer = {"result": calls[name](*arguments)}
            except Exception:
                answer = {"error": traceback.format_exc()}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve()
