#!/usr/bin/env python3
"""Replays the ranks' recorded work and traffic on a stated machine. Its time is a model's.

    ANYRANK_TRACE=traces mpirun -n 64 anyrank VERB ... --profile --backend cpu
    replay.py traces

A rank's messages leave one after another, and so do they arrive. Each takes the latency and the
bandwidth of its link, within a node or between nodes. A collective waits for the last rank, and
then takes log2(ranks) steps. Only the phases of the solve count.
"""

import argparse
import json
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class Link(NamedTuple):
    latency: float
    bandwidth: float


class Event(NamedTuple):
    kind: str
    phase: str
    peer: int  # for a collective, the number of its ranks
    amount: float  # seconds of work, or bytes


Trace = list[Event]


@dataclass
class Machine:
    per_node: int = 8
    within: Link = Link(2e-6, 300e9)
    between: Link = Link(5e-6, 25e9)
    overlap: bool = True  # messages move while the ranks work, not only while they wait

    def link(self, a: int, b: int) -> Link:
        return self.within if a // self.per_node == b // self.per_node else self.between

    def collective(self, kind: str, ranks: int, size: float) -> float:
        """By recursive doubling or, where that is faster, by halving first (Rabenseifner)."""
        steps = [self.link(0, 1 << step) for step in range(math.ceil(math.log2(ranks)))]
        latency = sum(link.latency for link in steps)
        if kind == "delivery":  # a handshake, the parcels and a barrier
            return 2 * steps[-1].latency + size / steps[-1].bandwidth + latency
        halving = sum(size / (2 << step) / link.bandwidth for step, link in enumerate(steps))
        if kind == "gather":
            return latency + ranks * halving
        return min(latency + sum(size / link.bandwidth for link in steps), 2 * (latency + halving))


def read_trace(path: Path) -> Trace:
    events, phase, solving = [], "", False
    for kind, *words in map(str.split, path.read_text().splitlines()):
        if kind == "phase":
            phase, solving, words = words[0], words[1] == "1", []
        peer, amount = ["0", "0", *words][-2:]
        if solving:
            events.append(Event(kind, phase, int(peer), float(amount)))
    return events


def read_traces(folder: Path) -> list[Trace]:
    count = len(list(folder.glob("*.trace")))
    if not count:
        raise ValueError(f"{folder} holds no traces")
    return [read_trace(folder / f"{rank}.trace") for rank in range(count)]


def places_of(trace: Trace) -> Iterator[tuple[Event, tuple[str, bool]]]:
    """Each event with its phase, and whether messages are under way."""
    under_way = False
    for event in trace:
        under_way = event.kind in ("send", "receive") or (under_way and event.kind != "wait")
        yield event, (event.phase, under_way)


def rescaled(traces: list[Trace], report: Any, growth: float) -> list[Trace]:
    """The traces of larger shares, whose messages are `growth` times as long.

    `report` is a profile of one such share on one device. Each call of a phase takes the time that
    it took there, and as much of it overlaps messages as did in the recording."""
    each = {p["phase"]: p["seconds"] / p["calls"] for p in report["profile"]}
    recorded: defaultdict[tuple[str, bool], float] = defaultdict(float)
    for trace in traces:
        for event, place in places_of(trace):
            recorded[place] += event.amount if event.kind == "work" else 0

    def rescale(trace: Trace) -> Iterator[Event]:
        calls = Counter(event.phase for event in trace if event.kind == "phase")
        spells = Counter(place for event, place in places_of(trace) if event.kind == "work")
        for event, place in places_of(trace):
            phase, amount = event.phase, event.amount
            if event.kind == "work":
                share = recorded[place] / (recorded[phase, False] + recorded[phase, True])
                amount = each.get(phase, 0) * calls[phase] * share / spells[place]
            elif event.kind in ("send", "receive", "delivery"):
                amount *= growth
            yield event._replace(amount=amount)

    return [list(rescale(trace)) for trace in traces]


class Replay:
    def __init__(self, traces: list[Trace], machine: Machine) -> None:
        self.traces, self.machine = traces, machine
        self.clocks = [0.0] * len(traces)
        self.arrivals: defaultdict[tuple[int, int], deque[float]] = defaultdict(deque)
        self.joined: list[Event] = []  # the collective that is forming
        self.rounds = self.played = 0

    def transfer(self, rank: int, event: Event, start: float, busy: dict[Link, float]) -> float:
        link = self.machine.link(rank, event.peer)
        busy[link] = max(busy.get(link, 0), start) + event.amount / link.bandwidth
        return busy[link] + link.latency

    def wait(self, rank: int, posted: list[tuple[Event, float]]) -> Iterator[None]:
        now = end = self.clocks[rank]
        busy: dict[Link, float] = {}
        for event, start in posted:
            while not self.arrivals[event.peer, rank]:
                yield
            arrival = self.arrivals[event.peer, rank].popleft()
            start = start if self.machine.overlap else now
            end = max(end, arrival, self.transfer(rank, event, start, busy))
        self.clocks[rank] = end

    def join(self, event: Event) -> Iterator[None]:
        ranks, round_ = len(self.traces), self.rounds
        if event.peer != ranks:
            raise ValueError("the ranks worked in groups, which the model does not follow")
        self.joined.append(event)
        if len(self.joined) == ranks:
            size = max(event.amount for event in self.joined)
            end = max(self.clocks) + self.machine.collective(event.kind, ranks, size)
            self.clocks, self.joined, self.rounds = [end] * ranks, [], round_ + 1
        while self.rounds == round_:
            yield

    def play(self, rank: int) -> Iterator[None]:
        """Yields while the rank waits for others."""
        posted: list[tuple[Event, float]] = []
        busy: dict[Link, float] = {}
        for event in self.traces[rank]:
            self.played += 1
            if event.kind == "work":
                self.clocks[rank] += event.amount
            elif event.kind == "send":
                arrival = self.transfer(rank, event, self.clocks[rank], busy)
                self.arrivals[rank, event.peer].append(arrival)
            elif event.kind == "receive":
                posted.append((event, self.clocks[rank]))
            elif event.kind == "wait":
                yield from self.wait(rank, posted)
                posted = []
            elif event.kind != "phase":
                yield from self.join(event)

    def seconds(self) -> float:
        running = [self.play(rank) for rank in range(len(self.traces))]
        while running:
            before = self.played, len(running)
            running = [rank for rank in running if next(rank, "done") is None]
            if (self.played, len(running)) == before:
                raise ValueError("the traces do not belong to one run")
        return max(self.clocks)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    link: dict[str, Any] = {"type": float, "nargs": 2, "metavar": ("SECONDS", "BYTES/S")}
    parser.add_argument("traces", type=Path, help="the folder that ANYRANK_TRACE named")
    parser.add_argument("--per-node", type=int, default=Machine.per_node, help="ranks a node")
    parser.add_argument("--within", default=Machine.within, help="a node's links", **link)
    parser.add_argument("--between", default=Machine.between, help="those between nodes", **link)
    parser.add_argument("--no-overlap", action="store_true", help="messages move only in waits")
    parser.add_argument("--kernels", type=Path, help="take work from this --profile --json report")
    parser.add_argument("--growth", type=float, default=1, help="with it, multiply messages' bytes")
    given = parser.parse_args()
    machine = Machine(
        given.per_node, Link(*given.within), Link(*given.between), not given.no_overlap
    )
    try:
        traces = read_traces(given.traces)
        if given.kernels:
            traces = rescaled(traces, json.loads(given.kernels.read_text()), given.growth)
        print(f"{Replay(traces, machine).seconds():.6g} s on {len(traces)} ranks, by the model")
    except (OSError, ValueError, KeyError) as error:
        parser.exit(2, f"replay.py: {error}\n")


if __name__ == "__main__":
    main()
