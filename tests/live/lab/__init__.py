"""Real clients and servers in network namespaces, with Headgate on the wire between them."""

from .appliance import DRIVERS, Appliance, binary
from .client import Client, Conversation, Response, head, read_response
from .frames import Tap, ethernet
from .lab import Lab
from .network import BACKEND, BACKEND6, CLIENTS, CLIENTS6, Namespace
from .process import Process, run
from .redis_server import Redis
from .waiting import wait_until

__all__ = [
    "Appliance", "BACKEND", "BACKEND6", "CLIENTS", "CLIENTS6", "Client", "Conversation", "DRIVERS",
    "Lab", "Namespace", "Process", "Redis", "Response", "Tap", "binary", "ethernet", "head",
    "read_response", "run", "wait_until",
]
