"""Sandboxes on a Ray cluster, which outlive the loss of a node. It needs `cloche[ray]`."""

from ._ray_map import Program, map
from ._ray_session import Files, NodeLost, Session

__all__ = ["Files", "NodeLost", "Program", "Session", "map"]
