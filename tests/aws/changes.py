"""Applies everyday changes to a running network, and probes its traffic after every call.

A case is a txtar file under changes/ whose first line says what changes. The configuration is the files of
changes/base, then the case's plain sections, then its `before/` or its `after/` sections. Below the first line:

    flags ...     go to the plan of the change
    unavoidable   no order of the change is safe
    says ...      the plan must print these words
    kill N ...    further cases, in which the apply is killed after so many writes and then run again
    revert N ...  the same, and the configuration from before is applied instead
    tidy          even after a kill, no object is left that the configuration lacks
    quick         the case runs without --slow

In every case the plan's `opens` and `cuts` must be exactly right. The change must also be safe: no call cuts what
works before and after or opens anything else, and the end is that of a fresh apply. An unavoidable change may cut
packets, but the plan's `interrupts` must have all that it cuts.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from probes import Network, Probe, allowed, inside, probes
from workdir import PLAN, Failure, Json, Workdir, require, same

CASES = Path(__file__).resolve().parent / "changes"


def notes(case: str) -> list[str]:
    return (CASES / f"{case}.txtar").read_text().partition("\n-- ")[0].splitlines()[1:]


def noted(case: str, key: str) -> list[str]:
    """The rest of each note that starts with `key`."""
    return [note.removeprefix(f"{key} ") for note in notes(case) if note.startswith(f"{key} ")]


def cases() -> dict[str, Json]:
    """In the form of the entries of cases.toml."""
    found: dict[str, Json] = {}
    for name in sorted(f"{path.parent.name}/{path.stem}" for path in CASES.glob("*/*.txtar")):
        case = {"judge": "everyday", "case": name}
        found[f"changes/{name}"] = case | {"slow": "quick" not in notes(name)}
        for key in "kill", "revert":
            for writes in " ".join(noted(name, key)).split():
                stop = {"slow": True, "kill_after": int(writes), "reverts": key == "revert"}
                found[f"changes/{key}/{name}/{writes}"] = case | stop
    return found


def configure(workdir: Workdir, case: str, side: str) -> None:
    _, *parts = re.split(r"^-- (\S+) --\n", (CASES / f"{case}.txtar").read_text(), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    files = {path.name: path.read_text() for path in (CASES / "base").glob("*.tf")}
    files |= {name: text for name, text in sections.items() if not name.startswith(("before/", "after/"))}
    files |= {name.removeprefix(f"{side}/"): text for name, text in sections.items() if name.startswith(f"{side}/")}
    for old in workdir.root.glob("*.tf"):
        old.unlink()
    for name, text in files.items():
        (workdir.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir.root / name).write_text(text)
    workdir.run("init")


def require_none(problem: str, things: Iterable[object]) -> None:
    if found := sorted(map(str, things)):
        raise Failure(f"{problem} {found[0]}" + (f" and {len(found) - 1} more" if found[1:] else ""))


@dataclass
class Forecast:
    """The `traffic` of a plan, with what it takes to match its ends to the addresses of probes."""

    traffic: Json
    ips: dict[str, str]
    start: Network

    def names(self, ends: list[str], ip: str) -> bool:
        # A range stands only for those of its addresses that are no end of their own.
        if ip in self.start["hosts"]:
            return any(self.ips.get(end) == ip for end in ends)
        return any(re.fullmatch(r"[\d./]+", end) and inside(ip, end) for end in ends)

    def holds(self, flow: Json, probe: Probe) -> bool:
        spans = [span.split("-") for span in flow.get("ports") or ["0-65535"]]
        return (
            flow["protocol"] in ("all", probe.protocol)
            and any(int(span[0]) <= probe.port <= int(span[-1]) for span in spans)
            and self.names(flow["from"], probe.source)
            and self.names(flow["to"], probe.target)
        )

    def listed(self, key: str, tried: list[Probe]) -> set[Probe]:
        return {probe for probe in tried if any(self.holds(flow, probe) for flow in self.traffic[key])}


def judge_forecast(forecast: Forecast, goal: Network) -> None:
    tried = probes([forecast.start, goal])
    before, after = allowed(forecast.start, tried), allowed(goal, tried)
    for key, true in ("opens", after - before), ("cuts", before - after):
        said = forecast.listed(key, tried)
        require_none(f"`{key}` lacks", true - said)
        require_none(f"`{key}` wrongly has", said - true)


def working(network: Network, tried: list[Probe]) -> set[Probe | str]:
    return {*allowed(network, tried), *network["services"]}


def judge_safety(steps: list[Network], goal: Network) -> None:
    """What works both before and after works throughout, and nothing else opens on the way."""
    tried = probes([*steps, goal])
    before, after = working(steps[0], tried), working(goal, tried)
    require(before & after, "the case has no traffic to keep")
    for number, step in enumerate(steps[1:], 1):
        now, where = working(step, tried), f"write {number} ({step['action']})"
        require_none(f"{where} cut", (before & after) - now)
        require_none(f"{where} opened", now - before - after)


def judge_interrupts(steps: list[Network], goal: Network, forecast: Forecast) -> None:
    """The plan has told of each packet that gets through before and after, and not after some call."""
    tried = probes([*steps, goal])
    kept = allowed(steps[0], tried) & allowed(goal, tried)
    require(kept, "the case has no traffic to keep")
    promised = list(kept - forecast.listed("interrupts", tried))
    for number, step in enumerate(steps[1:], 1):
        cut = set(promised) - allowed(step, promised)
        require_none(f"`interrupts` lacks what write {number} ({step['action']}) cut:", cut)


def judge_end(end: Network, goal: Network) -> None:
    tried = probes([end, goal])
    require_none("the end differs from a fresh apply in", working(end, tried) ^ working(goal, tried))


def everyday(workdir: Workdir, case: str, kill_after: int = 0, reverts: bool = False) -> None:
    flags = " ".join(noted(case, "flags")).split()
    configure(workdir, case, "after")
    workdir.apply()
    goal = workdir.networks()[-1]
    workdir.reset()

    configure(workdir, case, "before")
    workdir.apply()
    *earlier, start = workdir.networks()
    ips = {address: item["values"].get("private_ip") for address, item in workdir.state().items()}
    configure(workdir, case, "after")
    if "-adopt" in flags:
        workdir.run("plan", exits=(1,)).names("exists already", "-adopt")
    workdir.run("plan", f"-out={PLAN}", *flags).names(*noted(case, "says"))
    forecast = Forecast(json.loads(workdir.run("show", "-json", PLAN).stdout)["traffic"], ips, start)
    judge_forecast(forecast, goal)

    if "unavoidable" in notes(case):
        workdir.run("apply", PLAN)
        judge_interrupts(workdir.networks()[len(earlier) :], goal, forecast)
        judge_end(workdir.networks()[-1], goal)
        return
    try:
        if kill_after:
            require(workdir.kill_after_write(PLAN, writes=kill_after), "the apply ended before it was killed")
            if reverts:
                configure(workdir, case, "before")
            workdir.apply(*flags)
        else:
            workdir.run("apply", PLAN)
    finally:
        # Traffic that was cut says more than the error that followed.
        judge_safety(workdir.networks()[len(earlier) :], goal)
    require_none("a safe change has `interrupts`:", forecast.traffic["interrupts"])
    end = workdir.networks()[-1]
    judge_end(end, start if reverts else goal)
    # A create that was cut off may leave an object that has no name to be found by.
    if not kill_after or "tidy" in notes(case):
        same("objects at the end", end["census"].items(), (start if reverts else goal)["census"].items())
    workdir.settled()
