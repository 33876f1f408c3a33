"""The job's process groups, and how many collectives each has launched."""

from dataclasses import dataclass
from typing import Any

import torch.distributed as dist

from . import abi

# By operation and peer for sends and receives, and under None for all else.
Sequences = dict[tuple[int, int] | None, int]


@dataclass(slots=True)
class Group:
    ticket: int
    ranks: tuple[int, ...]
    runs_on_device: bool
    sequences: Sequences


_by_name: dict[str, Group] = {}
# These outlive destroy_process_group(), since group names start over after it.
_sequences: dict[tuple[str, tuple[int, ...]], Sequences] = {}


def find(boxed: Any) -> Group:
    group = dist.ProcessGroup.unbox(boxed)
    try:
        name = str(group.group_name)
    except RuntimeError:  # Made by hand, not by new_group().
        name = ""
    known = _by_name.get(name)
    if known is None or not known.ticket:
        ranks = tuple(dist.distributed_c10d._world.pg_group_ranks.get(group, ()))
        label = group.group_desc if name and group.group_desc not in ("undefined", "default_pg") else ""
        ticket = abi.group(name, label, ranks) if name else 0
        known = _by_name[name] = Group(
            ticket, ranks, group.name() != "gloo", _sequences.setdefault((name, ranks), {})
        )
    return known


def forget() -> None:
    _by_name.clear()
