"""What `drift` and `reach` must say of the network in jobs/drift."""

import json
from collections.abc import Callable

from workdir import PLAN, Json, Workdir, require, same

WEB, DB = (f'module.tier["{name}"].aws_network_interface.this' for name in ("web", "db"))


def has_flow(flows: list[Json], source: str, target: str, port: str) -> bool:
    return any(source in flow["from"] and target in flow["to"] and port in flow.get("ports", []) for flow in flows)


def drifted(workdir: Workdir, files: list[str], by_hand: str) -> None:
    workdir.use(files)
    workdir.apply()
    workdir.run("reach", WEB, DB, "-port=5432")
    workdir.run("drift")
    workdir.by_hand(by_hand)
    report = json.loads(workdir.run("drift", "-json", exits=(2,)).stdout)
    require("100.20." not in json.dumps(report), "`drift` shows a sensitive range")

    # The range of `offices` that was not revoked is not among these.
    unmanaged = {item["rule"].partition(" from ")[0]: item for item in report["unmanaged"]}
    same("undeclared rules", unmanaged, ["tcp 22", "udp 53", "icmp type 8 code any"])
    objects = report["changed"] + report["vanished"]
    entries = [(item["address"], e["name"], e["before"], e["after"]) for item in objects for e in item["entries"]]
    expected = [
        ("aws_network_acl.db", "inbound entry 100", *(f"{to} tcp 5432 from 10.0.1.0/24" for to in ("allow", "deny"))),
        ("aws_route_table.web", "route to 192.0.2.0/24", "aws_internet_gateway.main", None),
        ("aws_security_group_rule.offices", "inbound rule", "tcp 443 from 203.0.113.0/24", None),
        ("aws_security_group_rule.partners", "inbound rule", "tcp 8443 from (sensitive value)", None),
    ]
    same("entries", entries, expected)
    same(
        "changed attributes", (name for item in report["changed"] for name in item["attributes"]), ["ingress", "route"]
    )
    opens, cuts = report["traffic"]["opens"], report["traffic"]["cuts"]
    require(has_flow(opens, "0.0.0.0/0", WEB, "22"), f"port 22 is not among {opens}")
    require(has_flow(cuts, WEB, DB, "5432"), f"port 5432 is not among {cuts}")
    require(has_flow(cuts, "203.0.113.0/24", WEB, "443"), f"port 443 is not among {cuts}")
    require(not has_flow(opens + cuts, "198.51.100.0/24", WEB, "443"), "a range that was kept is listed")

    near_miss = "declares icmp type 8 code 0 from 10.0.0.0/16"
    workdir.run("drift", "-var=ping=true", exits=(2,)).names(
        near_miss, "~ inbound entry 100: allow tcp 5432 from 10.0.1.0/24 -> deny", "+ the internet → "
    )

    # The offered blocks name both groups by the module's outputs, and only import.
    blocks = unmanaged["udp 53"]["hcl"]
    for name in "web", "db":
        require(
            f'= module.tier["{name}"].group.id\n' in blocks, f"the blocks do not use the output of {name}: {blocks}"
        )
    require('@us-east-1"' in blocks, f"the blocks lack the region that the group sets: {blocks}")
    (workdir.root / "kept.tf").write_text(blocks)
    printed = " ".join(workdir.run("plan", "-var=ping=true", "-adopt", f"-out={PLAN}").printed.replace("│", "").split())
    require(near_miss in printed and "has icmp type 8 code any" in printed, "`plan` does not name the near miss")
    [kept] = (item["change"] for item in workdir.planned() if item["name"].startswith("this_"))
    require(kept.get("importing") and kept["actions"] == ["no-op"], f"the blocks plan {kept['actions']}")


def reach_in_plans(workdir: Workdir, files: list[str]) -> None:
    def reach(*args: str, exits: int) -> Json:
        result = workdir.run("reach", *args, f"-plan={PLAN}", "-json", exits=(exits,))
        require(not result.calls, "`reach` called AWS")
        require("{{berm:" not in result.printed, "`reach` shows a placeholder")
        return json.loads(result.stdout) if exits != 1 else result.printed

    workdir.use(files)
    # No id is known yet.
    workdir.run("plan", f"-out={PLAN}")
    reach(WEB, DB, "-port=5432", exits=0)
    reach("198.51.100.7", "aws_eip.web", "-port=443", exits=0)
    workdir.run("apply", PLAN)

    # A plan that changes nothing answers from its prior state.
    workdir.run("plan", f"-out={PLAN}")
    reach(WEB, DB, "-port=5432", exits=0)

    workdir.run("plan", f"-out={PLAN}", "-var=sql_port=5433")
    workdir.run("reach", WEB, DB, "-port=5432")
    module = workdir.root / "tier" / "main.tf"
    module.write_text("\n\n" + module.read_text())
    [way] = reach(WEB, DB, "-port=5432", exits=2)["ways"]
    place = way["blocker"]["file"], way["blocker"]["line"]
    require(place == ("tier/main.tf", 4), f"the blocker is at {place}, not where the plan's configuration has it")

    workdir.run("plan", f"-out={PLAN}", "-var=sql_port=5433", "-advise=false")
    require("The plan has no traffic" in reach(WEB, DB, exits=1), "a plan without traffic gave an answer")
    workdir.run("plan", f"-out={PLAN}", "-destroy")
    require("No such end" in reach(WEB, DB, exits=1), "an end that the plan destroys was found")


def beside_inline(workdir: Workdir, files: list[str]) -> None:
    """What other resources add to an inline list is no finding. What someone adds by hand is, with its value."""
    workdir.use(files)
    workdir.apply()
    workdir.run("drift")
    state = workdir.state()
    table, gateway = (state[f"aws_{kind}.main"]["values"]["id"] for kind in ("route_table", "internet_gateway"))
    workdir.ec2().create_route(RouteTableId=table, DestinationCidrBlock="203.0.113.0/24", GatewayId=gateway)
    [changed] = json.loads(workdir.run("drift", "-json", exits=(2,)).stdout)["changed"]
    same("entries", (entry["name"] for entry in changed["entries"]), ["route to 203.0.113.0/24"])


def every_end(workdir: Workdir, files: list[str]) -> None:
    """The model reads the attributes that the provider stores as it reads those that it plans."""
    web = "aws_network_interface.web"
    flows = [
        ("aws_lambda_function.worker", "aws_db_instance.main", "5432"),
        ("aws_ecs_service.api", "aws_elasticache_cluster.main", "11211"),
        ("aws_network_interface.far", web, "443"),
        ("::/0", web, "443"),
    ]

    def reach(*flags: str, exits: int) -> None:
        for source, target, port in flows:
            source = source.replace("::/0", "2a00:1450::5")
            workdir.run("reach", source, target, f"-port={port}", *flags, exits=(exits,))

    workdir.use(files)
    workdir.apply()
    reach(exits=0)
    workdir.run("reach", "aws_db_instance.main", "aws_ecs_service.api", exits=(2,))
    workdir.run("plan", "-var=is_open=false", f"-out={PLAN}")
    reach(f"-plan={PLAN}", exits=2)
    traffic = json.loads(workdir.run("show", "-json", PLAN).stdout)["traffic"]
    for flow in flows:
        require(has_flow(traffic["cuts"], *flow), f"{flow} is not among {traffic['cuts']}")
    same("other entries", (key for key in ("opens", "interrupts", "unchecked") if traffic[key]), [])


JUDGES: dict[str, Callable[..., None]] = {
    judge.__name__: judge for judge in (drifted, reach_in_plans, beside_inline, every_end)
}
