"""What each kind of case demands. In cases.toml, `judge` names a function here and the other keys are its arguments."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from workdir import PLAN, Json, Result, Workdir, require, same

IMPORT_BLOCK = re.compile(r"^ *import \{\n.*?^ *\}$", re.MULTILINE | re.DOTALL)
COMMENT = re.compile(r"/\*.*?\*/|(?:#|//)[^\n]*", re.DOTALL)
FIRST, SECOND = "editions/first.tf", "editions/second.tf"


def peering(workdir: Workdir, files: list[str], hand_back: bool = False) -> None:
    def expect(requester: bool, accepter: bool) -> None:
        made = [call for call in workdir.calls() if call["action"] == "CreateVpcPeeringConnection"]
        require(made, "no peering was requested")
        ec2 = workdir.ec2(made[0]["account"], made[0]["region"])
        for link in ec2.describe_vpc_peering_connections()["VpcPeeringConnections"]:
            require(link["Status"]["Code"] == "active", f"the peering is {link['Status']['Code']}")
            for side, want in ("Requester", requester), ("Accepter", accepter):
                got = link[f"{side}VpcInfo"]["PeeringOptions"]["AllowDnsResolutionFromRemoteVpc"]
                require(got == want, f"{side} DNS resolution is {got}, not {want}")

    workdir.use(files)
    workdir.apply()
    expect(True, True)
    workdir.settled()
    if hand_back:
        workdir.reference().settled()
    workdir.apply("-var=requester_dns=false")
    expect(False, True)
    off = "-var=requester_dns=false", "-var=accepter_dns=false"
    workdir.apply(*off)
    expect(False, False)
    workdir.settled(*off)
    workdir.destroy(*off)


def impossible_peering(workdir: Workdir, files: list[str], address: str) -> None:
    workdir.use(files)
    workdir.run("plan", exits=(1,)).names(address)
    workdir.run("apply", "-auto-approve", exits=(1,)).never("write")
    workdir.run("plan", "-var=accepter_dns=false")


def targeting(workdir: Workdir, files: list[str], target: str, creates: list[str], left_out: list[str]) -> None:
    workdir.use(files)
    result = workdir.apply(f"-target={target}")
    state = workdir.state()
    same("resources", state, creates)
    groups = [item["values"]["id"] for item in state.values() if item["type"] == "aws_security_group"]
    same("groups in AWS", workdir.groups(), groups)
    same("attached groups", (group for _, group in workdir.attachments()), groups)
    result.names(*left_out)


def adoption(
    workdir: Workdir, before: list[str], by_hand: str, after: list[str],
    clashes: list[str], missing: list[str], undeclared: list[str],
) -> None:  # fmt: skip
    def drift(ids: Iterable[str]) -> None:
        ids = sorted(ids)
        report = json.loads(workdir.run("drift", "-json", exits=(2 if ids else 0,)).stdout)
        listed = sorted(item["id"] for item in report["unmanaged"])
        require(listed == ids, f"`drift` lists {listed}, not {ids}")

    workdir.use(before)
    workdir.apply()
    drift([])
    declared = workdir.rules()
    workdir.by_hand(by_hand)
    existing = workdir.rules()
    drift(existing.keys() - declared.keys())
    workdir.use(after)
    workdir.run("plan", exits=(1,)).names(*clashes, "-adopt")
    result = workdir.apply("-adopt")
    result.never("lost")
    final = workdir.rules()
    same("earlier rules", existing.items() & final.items(), existing.items())
    same("added rules", (final[id] for id in final.keys() - existing.keys()), missing)
    strays = {id for id, rule in existing.items() if rule in undeclared}
    require(not any(call["write"] and strays & {*call["ids"]} for call in result.calls), f"wrote to one of {strays}")
    workdir.settled()
    drift(strays)


def mutual(workdir: Workdir, files: list[str], rules: list[str]) -> None:
    workdir.use(files)
    workdir.apply()
    same("rules", workdir.rules().values(), rules)
    workdir.settled()
    workdir.destroy()


def replacement(
    workdir: Workdir, files: list[str], before: str, after: str, old: str | list[str], new: str | list[str],
    saved_plan: bool = False, killed: bool = False,
) -> None:  # fmt: skip
    """With `killed`, each apply is killed at its first write, until one gets through."""
    names = {old: str(new)} if isinstance(old, str) else dict(zip(old, new))
    workdir.use([*files, before])
    workdir.apply()
    groups, rules, attachments = workdir.groups(), workdir.rules(), workdir.attachments()
    workdir.use([*files, after])
    start, kills = len(workdir.calls()), 0
    while killed and workdir.kill_after_write():
        kills += 1
        require(kills < 60, "the applies make no progress")
        workdir.run("show", "-json")
        # The peer takes long to install and start the provider, so it reads only a sample of these states.
        if kills % 10 == 1:
            workdir.reference().run("show", "-json")
    require(not killed or kills > 5, f"only {kills} applies were killed")
    if saved_plan:
        workdir.run("plan", f"-out={PLAN}")
    workdir.run("apply", PLAN) if saved_plan else workdir.apply()
    result = Result("apply", "", "", workdir.calls()[start:])
    result.never("lost")
    result.never("gained")
    now = workdir.groups()
    same("deleted groups", (groups[id] for id in groups.keys() - now.keys()), names)
    same("new groups", (now[id] for id in now.keys() - groups.keys()), names.values())
    require(len(now) == len(groups), f"the groups are now {sorted(now.values())}")
    # An instance, database, load balancer or mount target that is made again gets new interfaces.
    ids = {name: id for id, name in now.items()}
    successor = {id: ids[names[name]] for id, name in groups.items() if name in names}
    same("interfaces", workdir.attachments(), ((eni, successor.get(id, id)) for eni, id in attachments))
    renamed = (" ".join(str(names.get(word, word)) for word in rule.split()) for rule in rules.values())
    same("rules", workdir.rules().values(), renamed)
    same("temporary objects", (address for address in workdir.state() if "__berm" in address), [])
    workdir.settled()


def replacement_with_edits(
    workdir: Workdir, files: list[str], by_hand: str, lost: list[str], gained: list[str]
) -> None:
    """The second edition replaces a group and changes its rules. Only the flows that it names may change."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.by_hand(by_hand)
    groups, interfaces = workdir.groups(), {eni for eni, _ in workdir.attachments()}
    workdir.use([*files, SECOND])
    calls = workdir.apply().calls
    for field, flows in ("lost", lost), ("gained", gained):
        changed = (flow.split(" ", 1) for call in calls for flow in call[field])
        same(f"flows {field}", (flow for eni, flow in changed if eni in interfaces), flows)
    same("old groups", groups.keys() & workdir.groups().keys(), [])
    workdir.settled()


def forewarned(
    workdir: Workdir, files: list[str], words: list[str], by_hand: str | None = None, exits: int = 0
) -> None:
    """The plan of the second edition says these words, and the first edition does not."""
    workdir.use([*files, FIRST])
    require(words[0] not in workdir.apply().printed, f"the first edition says {words[0]}")
    if by_hand:
        workdir.by_hand(by_hand)
    workdir.use([*files, SECOND])
    workdir.run("plan", exits=(exits,)).names(*words)


def reported(workdir: Workdir, files: list[str], by_hand: str, words: list[str], secrets: list[str]) -> None:
    """An apply of the second edition with -adopt says these words and none of the secrets, and revokes nothing."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.by_hand(by_hand)
    workdir.use([*files, SECOND])
    result = workdir.apply("-adopt")
    result.names(*words)
    same("secrets shown", (secret for secret in secrets if secret in result.printed), [])
    result.never("lost")
    workdir.settled()


def unrefreshed(workdir: Workdir, files: list[str], by_hand: str, stale: str, rules: list[str]) -> None:
    """The state lists a rule that is gone and lacks some that are there, and a swap does without a refresh."""
    workdir.use([*files, FIRST])
    workdir.apply()
    [group] = workdir.groups()
    ec2 = workdir.ec2()
    ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=1, ToPort=1, CidrIp=stale)
    workdir.apply("-refresh-only")
    ec2.revoke_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=1, ToPort=1, CidrIp=stale)
    workdir.by_hand(by_hand)
    workdir.use([*files, SECOND])
    workdir.apply("-refresh=false").names("To do this safely")
    same("rules", workdir.rules().values(), rules)
    workdir.settled()


def removal(workdir: Workdir, files: list[str], rules: list[str]) -> None:
    """The second edition removes groups that are in use. AWS refuses no call, and no call cuts any traffic."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    workdir.run("plan", f"-out={PLAN}")
    workdir.run("apply", PLAN).never("lost")
    same("rules", workdir.rules().values(), rules)
    same("groups", workdir.groups().values(), (rule.split()[0] for rule in rules))
    workdir.settled()


def join_by_hand(workdir: Workdir, old: str) -> str:
    """Puts a new interface into the group of this name, and returns its id."""
    ec2 = workdir.ec2()
    [group] = ec2.describe_security_groups(Filters=[{"Name": "group-name", "Values": [old]}])["SecurityGroups"]
    subnet = ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [group["VpcId"]]}])["Subnets"][0]
    made = ec2.create_network_interface(SubnetId=subnet["SubnetId"], Groups=[group["GroupId"]])
    return str(made["NetworkInterface"]["NetworkInterfaceId"])


def outside_user(workdir: Workdir, files: list[str], before: str, after: str, old: str) -> None:
    workdir.use([*files, before])
    workdir.apply()
    eni = join_by_hand(workdir, old)
    workdir.use([*files, after])
    workdir.run("plan", exits=(1,)).names(eni)
    workdir.ec2().delete_network_interface(NetworkInterfaceId=eni)
    workdir.run("plan", "-detailed-exitcode", exits=(2,))


def outside_member_stays(workdir: Workdir, files: list[str], before: str, after: str, old: str) -> None:
    """The old group keeps its rules while a stranger is in it, and goes with the apply after that has left."""
    workdir.use([*files, before])
    workdir.apply()
    eni = join_by_hand(workdir, old)
    workdir.use([*files, after])
    stopped = workdir.run("apply", "-auto-approve", exits=(1,))
    stopped.names("The old group is still in use", eni)
    stopped.never("lost")
    workdir.ec2().delete_network_interface(NetworkInterfaceId=eni)
    workdir.apply().never("lost")
    require(old not in workdir.groups().values(), "the old group is left")
    workdir.settled()


def reverted(workdir: Workdir, files: list[str], before: str, after: str, writes: list[int]) -> None:
    """A swap is killed after so many writes, and a runner without the journal then applies the old configuration."""
    workdir.use([*files, before])
    workdir.apply()
    groups, rules, start = workdir.groups(), workdir.rules(), len(workdir.calls())
    for count in writes:
        workdir.use([*files, after])
        require(workdir.kill_after_write(writes=count), "the apply ended before it was killed")
        (workdir.root / "terraform.tfstate.journal").unlink(missing_ok=True)
        workdir.use([*files, before])
        workdir.apply()
        same("rules", workdir.rules().items(), rules.items())
        same("groups", workdir.groups().items(), groups.items())
        workdir.settled()
    Result("apply", "", "", workdir.calls()[start:]).never("lost")


def abandoned(workdir: Workdir, files: list[str], before: str, after: str, writes: int) -> None:
    """A swap is killed after so many writes, and everything is then destroyed."""
    workdir.use([*files, before])
    workdir.apply()
    workdir.use([*files, after])
    require(workdir.kill_after_write(writes=writes), "the apply ended before it was killed")
    require(any("__berm" in address for address in workdir.state()), "the apply left no temporary object")
    workdir.destroy()


def ids_as_names(workdir: Workdir, files: list[str]) -> None:
    workdir.use(files)
    workdir.apply()
    attachments = workdir.attachments()
    result = workdir.run("plan", "-detailed-exitcode", f"-out={PLAN}", exits=(0, 2))
    same(
        "to be destroyed", (item["address"] for item in workdir.planned() if "delete" in item["change"]["actions"]), []
    )
    result.names("vpc_security_group_ids")
    workdir.run("apply", PLAN)
    same("interfaces", workdir.attachments(), attachments)


def imports_only(workdir: Workdir) -> list[Json]:
    """Saves a plan, and returns the objects that it imports."""
    workdir.run("plan", f"-out={PLAN}")
    changes = workdir.planned()
    for item in changes:
        actions, imported = item["change"]["actions"], item["change"].get("importing")
        require(imported and actions == ["no-op"], f"{item['address']} is not just imported: {actions}")
    return [item["change"]["after"] for item in changes]


def import_quietly(workdir: Workdir) -> None:
    workdir.run("apply", PLAN).never("write")
    workdir.settled()


def generate(workdir: Workdir, count: int) -> None:
    workdir.run("plan", "-generate-config-out=generated.tf")
    workdir.reference().run("validate")
    imported = imports_only(workdir)
    require(len(imported) == count, f"{len(imported)} imports, not {count}")
    import_quietly(workdir)


def restores(workdir: Workdir, egress: bool) -> None:
    """A configuration covers the rules if an apply brings them back after they are revoked."""
    ec2, rules = workdir.ec2(), workdir.rules()
    for rule in ec2.describe_security_group_rules(SecurityGroupRuleIds=list(rules))["SecurityGroupRules"]:
        if egress or not rule["IsEgress"]:
            revoke = ec2.revoke_security_group_egress if rule["IsEgress"] else ec2.revoke_security_group_ingress
            revoke(GroupId=rule["GroupId"], SecurityGroupRuleIds=[rule["SecurityGroupRuleId"]])
    workdir.apply()
    same("rules after a revoke and an apply", workdir.rules().values(), rules.values())


def importing(workdir: Workdir, files: list[str], by_hand: str, count: int) -> None:
    workdir.use(files)
    (workdir.root / "terraform.tfvars.json").write_text(workdir.by_hand(by_hand))
    generate(workdir, count)


def split_import(workdir: Workdir, files: list[str], by_hand: str, count: int) -> None:
    workdir.use(files)
    (workdir.root / "terraform.tfvars.json").write_text(workdir.by_hand(by_hand))
    blocks = IMPORT_BLOCK.findall(workdir.run("plan", "-generate-config-out=generated.tf", exits=(1,)).printed)
    require(len(blocks) == count, f"`plan` offered {len(blocks)} import blocks, not {count}")
    (workdir.root / Path(files[-1]).name).write_text("\n".join(blocks) + "\n")
    generate(workdir, count)
    restores(workdir, egress=False)


def mixed_import(workdir: Workdir, files: list[str], by_hand: str, address: str) -> None:
    """With a resource block to import into, both the block and the command refuse the id, and store nothing."""
    workdir.use(files)
    variables = workdir.by_hand(by_hand)
    (workdir.root / "terraform.tfvars.json").write_text(variables)
    ids = json.loads(variables)["ids"]
    head = f"{ids['nodes']}_ingress_all_0_0"
    sources = ["10.80.0.0/16", "self", ids["control"]]
    parts = [f'"{head}_{source}"' for source in sources]
    refused = workdir.run("apply", "-auto-approve", exits=(1,))
    refused.names("One permission cannot be one resource", "one-rule.tf", *parts)
    refused.never("write")
    workdir.run("import", address, "_".join([head, *sources]), exits=(1,)).names(*parts)
    # This would fail if either had stored the resource.
    workdir.run("import", address, f"{head}_{sources[0]}")


def discovery(workdir: Workdir, files: list[str], by_hand: str) -> None:
    workdir.use(files)
    ids = json.loads(workdir.by_hand(by_hand))["ids"]
    workdir.run("discover", f"-vpc={ids['vpc']}", "-out=network.tf")
    bodies = re.sub(r"(?m)^resource .*", "", IMPORT_BLOCK.sub("", (workdir.root / "network.tf").read_text()))
    same("literal ids", re.findall(r'"((?:vpc|subnet|sg)-[0-9a-f]{8,})"', COMMENT.sub("", bodies)), [])
    wanted = {id for id in ids.values() if not id.startswith("sgr-")}
    for engine in workdir.reference(), workdir:
        imported = imports_only(engine)
        same("imports", wanted & {item["id"] for item in imported}, wanted)
        same("VPCs", {item.get("vpc_id") or ids["vpc"] for item in imported}, [ids["vpc"]])
    import_quietly(workdir)
    restores(workdir, egress=True)


def legacy(workdir: Workdir, files: list[str], rules: list[str], outputs: dict[str, Json]) -> None:
    def sources() -> dict[Path, str]:
        return {path: path.read_text() for path in workdir.root.rglob("*.tf") if ".terraform" not in path.parts}

    workdir.write(files)
    old = sources()
    workdir.run("upgrade")
    new = sources()
    for path, text in old.items():
        for comment in COMMENT.findall(text):
            require(comment in new.get(path, ""), f"{path.name} lost the comment {comment!r}")
    report = json.loads(workdir.reference().run("validate", "-json", exits=(0, 1)).stdout)
    same("Terraform's diagnostics", (d["summary"] for d in report["diagnostics"] if "range" in d), [])
    workdir.run("upgrade")
    require(sources() == new, "a second `upgrade` changed the files")
    workdir.run("init")
    workdir.apply()
    same("rules", workdir.rules().values(), rules)
    got = {name: item["value"] for name, item in json.loads(workdir.run("output", "-json").stdout).items()}
    require(got == outputs, f"outputs are {got}, not {outputs}")


def recipes(workdir: Workdir, page: str, by_hand: dict[str, str]) -> None:
    """Writes the files of a page of the manual and runs its commands, which must print what the page shows.

    `by_hand` names the script that comes before a subcommand. The VPC that one makes is the page's example.
    """
    blocks, ran = re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", (workdir.jobs / page).read_text()), 0
    for language, body in blocks:
        if language == "hcl":
            (workdir.root / body.splitlines()[0].removeprefix("# ")).write_text(body)
        for example in f"\n{body}".split("\n$ ")[1:]:
            line, _, shown = example.partition("\n")
            line, _, may_fail = line.partition(" || ")
            _, command, *args = line.split()
            if command in by_hand and (made := workdir.by_hand(by_hand[command])):
                args = [arg.replace("vpc-0a1b2c3d", json.loads(made)["ids"]["vpc"]) for arg in args]
            shown, _, status = shown.rpartition("exit ") if may_fail else (shown, "", "0")
            result = workdir.run(command, *args, exits=(int(status),))
            result.never("lost")
            printed = " ".join(result.printed.split())
            for part in (" ".join(part.split()) for part in shown.split("...\n")):
                require(part in printed, f"`{line}` does not print: {part}")
            ran += 1
    require(ran, f"{page} has no commands")


JUDGES: dict[str, Callable[..., None]] = {
    judge.__name__: judge
    for judge in (
        peering, impossible_peering, targeting, adoption, mutual, replacement, outside_user,
        outside_member_stays, reverted, abandoned, reported, unrefreshed,
        replacement_with_edits, forewarned, removal, ids_as_names, importing, split_import, mixed_import,
        discovery, legacy, recipes,
    )
}  # fmt: skip
