"""What rollouts must do in the corners: with unknown values, targets, fleets, kills, and what an earlier berm has left."""

import json
import shutil
from collections.abc import Callable, Sequence

import boto3
from judges import FIRST, SECOND
from workdir import PLAN, REGION, Json, Workdir, require, same


def stored_temporaries(workdir: Workdir) -> list[str]:
    return [line for line in workdir.run("state", "list").stdout.splitlines() if "__berm" in line]


def edited(
    workdir: Workdir, files: list[str], flags: Sequence[str] = (), lost: Sequence[str] = (), gained: Sequence[str] = (),
    words: Sequence[str] = (), writes: bool = True,
) -> None:  # fmt: skip
    """One apply of the second edition changes only these flows, and leaves nothing for a plan without flags to do."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    result = workdir.apply(*flags)
    result.names(*words)
    if not writes:
        result.never("write")
    for field, flows in ("lost", lost), ("gained", gained):
        same(f"flows {field}", (flow.split(" ", 1)[1] for call in result.calls for flow in call[field]), flows)
    same("temporary objects", stored_temporaries(workdir), [])
    workdir.settled()


def cut_off(workdir: Workdir, files: list[str], writes: list[int], groups: list[str], rules: list[str]) -> None:
    """An apply that only adds is killed, and a runner without the journal then reverts it, or finishes it."""
    workdir.use([*files, FIRST])
    workdir.apply()
    first = list(workdir.groups().values()), list(workdir.rules().values())
    for count in writes:
        for edition, (want_groups, want_rules) in (FIRST, first), (SECOND, (groups, rules)):
            workdir.write([*files, SECOND])
            require(workdir.kill_after_write(writes=count), "the apply ended before it was killed")
            (workdir.root / "terraform.tfstate.journal").unlink(missing_ok=True)
            workdir.write([*files, edition])
            workdir.apply()
            found = sorted(workdir.groups().values())
            require(found == sorted(want_groups), f"the groups are {found}")
            same("rules", workdir.rules().values(), want_rules)
            same("temporary objects", stored_temporaries(workdir), [])
        workdir.write([*files, FIRST])
        workdir.apply()


def fleet(workdir: Workdir, files: list[str]) -> None:
    """Each apply stops where instances must be replaced, with both groups working, and the last one finishes."""
    ec2, url = workdir.ec2(), workdir.env["AWS_ENDPOINT_URL"]
    scaling = boto3.Session("test", "test").client("autoscaling", REGION, endpoint_url=url)

    def roll() -> list[str]:
        """The emulator launches with the fleet's first groups, so this gives its instance those of its template."""
        [group] = scaling.describe_auto_scaling_groups()["AutoScalingGroups"]
        template = group["LaunchTemplate"]
        [version] = ec2.describe_launch_template_versions(
            LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
        )["LaunchTemplateVersions"]
        ids = version["LaunchTemplateData"]["SecurityGroupIds"]
        ec2.modify_instance_attribute(InstanceId=group["Instances"][0]["InstanceId"], Groups=ids)
        return [workdir.groups()[id] for id in ids]

    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    for next_group in "app-berm-stand-in", "app":
        stopped = workdir.run("apply", "-auto-approve", exits=(1,))
        stopped.names("will not drain by itself", "Replace the instances of aws_autoscaling_group.app")
        stopped.never("lost")
        same(
            "rules",
            workdir.rules().values(),
            (f"{name} in tcp 443-443 10.50.0.0/16" for name in workdir.groups().values()),
        )
        same("groups of a new instance", roll(), [next_group])
    workdir.apply().never("lost")
    same("groups", workdir.groups().values(), ["app"])
    workdir.settled()


def refused_takeover(workdir: Workdir, files: list[str]) -> None:
    """AWS refuses a record its new type. It stays in service, and the next apply changes it in one batch."""
    dns = boto3.Session("test", "test").client("route53", REGION, endpoint_url=workdir.env["AWS_ENDPOINT_URL"])
    workdir.use([*files, FIRST])
    workdir.apply()
    [zone] = dns.list_hosted_zones()["HostedZones"]

    def change_text_record(action: str) -> None:
        record = {"Name": "api.shop.example", "Type": "TXT", "TTL": 60, "ResourceRecords": [{"Value": '"by hand"'}]}
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
        dns.change_resource_record_sets(HostedZoneId=zone["Id"], ChangeBatch=batch)

    change_text_record("CREATE")
    workdir.use([*files, SECOND])
    status, _, printed = workdir.spawn(workdir.binary, "apply", "-auto-approve", "-no-color")
    require(status == 1 and "InvalidChangeBatch" in printed, "AWS has not refused the CNAME")
    change_text_record("DELETE")
    writes = [call["action"] for call in workdir.apply().calls if call["write"]]
    require(writes == ["ChangeResourceRecordSets"], f"the writes are {writes}")
    records = dns.list_resource_record_sets(HostedZoneId=zone["Id"])["ResourceRecordSets"]
    same("types", (record["Type"] for record in records if record["Name"].startswith("api.")), ["CNAME"])
    workdir.settled()


def last_write(workdir: Workdir, files: list[str], after: str) -> None:
    """A replaced group is deleted only after all other changes, of which `after` may be what lets go of it."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    writes = [call["action"] for call in workdir.apply().calls if call["write"]]
    require(after in writes and writes[-1] == "DeleteSecurityGroup", f"the writes are {writes}")
    workdir.settled()


def fleeting_member(workdir: Workdir, files: list[str]) -> None:
    """An interface that ends between the list and its read is no outsider, and hides none."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    ec2, state = workdir.ec2(), workdir.state()
    subnet, group = (state[address]["values"]["id"] for address in ("aws_subnet.main", "aws_security_group.app"))

    def join(description: str) -> str:
        made = ec2.create_network_interface(SubnetId=subnet, Groups=[group], Description=description)
        return str(made["NetworkInterface"]["NetworkInterfaceId"])

    fleeting, stranger = join("fleeting"), join("made by hand")
    refused = workdir.run("plan", exits=(1,))
    refused.names("The group has users outside this state", stranger)
    require(fleeting not in refused.printed, "an interface that has ended counts as a user")
    ec2.delete_network_interface(NetworkInterfaceId=stranger)
    join("fleeting")
    workdir.run("plan").names("To do this safely")


def deleted_peer(workdir: Workdir, files: list[str], forget: bool) -> None:
    """A targeted swap copies no rule that went with another group, whether or not the state still has that group."""
    workdir.use([*files, FIRST])
    workdir.apply()
    ec2, state, rules = workdir.ec2(), workdir.state(), workdir.rules()
    app, job = (state[f"aws_security_group.{name}"]["values"]["id"] for name in ("app", "job"))
    admission = {"IpProtocol": "tcp", "FromPort": 9001, "ToPort": 9001, "UserIdGroupPairs": [{"GroupId": job}]}
    ec2.revoke_security_group_ingress(GroupId=app, IpPermissions=[admission])
    ec2.delete_security_group(GroupId=job)
    if forget:
        workdir.run("state", "rm", "aws_security_group.job")
    workdir.use([*files, SECOND])
    swap = workdir.apply("-target=aws_network_interface.app")
    swap.never("lost")
    if not forget:
        swap.names("A security group no longer exists")
    workdir.apply().never("lost")
    same("rules", workdir.rules().values(), rules.values())
    same("temporary objects", stored_temporaries(workdir), [])
    workdir.settled()


def stale_path(workdir: Workdir, files: list[str]) -> None:
    """A saved plan removes a route that another covers. Once that one is gone, the apply must remove nothing."""
    workdir.use([*files, FIRST])
    workdir.apply()
    workdir.use([*files, SECOND])
    workdir.run("plan", f"-out={PLAN}").names("AWS lists the routes and entries that stay")
    table = workdir.state()["aws_route_table.main"]["values"]["id"]
    workdir.ec2().delete_route(RouteTableId=table, DestinationCidrBlock="100.20.1.0/24")
    stopped = workdir.run("apply", PLAN, exits=(1,))
    stopped.names("that the plan relies on is missing", "the route to 100.20.1.0/24")
    stopped.never("write")
    workdir.apply()
    workdir.settled()


def secret_parts(workdir: Workdir, files: list[str], secret: str) -> None:
    def hides(*command: str) -> None:
        printed = workdir.run(*command).printed
        require(secret not in printed, f"`{' '.join(command)}` shows a sensitive range")
        require("(sensitive value)" in printed, f"`{' '.join(command)}` has nothing to hide")

    workdir.use([*files, FIRST])
    workdir.apply()
    hides("apply", "-auto-approve", "-refresh-only")
    require(secret in (workdir.root / "terraform.tfstate").read_text(), "the state lacks the ranges")
    hides("show")
    workdir.run("output").names("group = <sensitive>", "routes = <sensitive>")
    for flags in (), ("-plan",):
        question = "[aws_security_group.app.ingress, aws_route_table.main.route, aws_network_acl.main.ingress]"
        printed = workdir.ask_console(question, *flags)
        require(secret not in printed and "(sensitive value)" in printed, f"the console shows {printed}")
    hides("plan", "-destroy")
    workdir.write([*files, SECOND])
    hides("plan", f"-out={PLAN}")
    hides("show", "-markdown", PLAN)


def rebuild(workdir: Workdir, recording: Json) -> None:
    """Makes the recorded network in the emulator, and stores the recorded state with the ids that it has there."""
    ec2 = workdir.ec2()
    vpc = ec2.create_vpc(CidrBlock="10.40.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.40.1.0/24")["Subnet"]["SubnetId"]
    ids = {recording["vpc"]: vpc, recording["subnet"]: subnet}
    everywhere = {"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    for id, (name, description) in recording["groups"].items():
        ids[id] = ec2.create_security_group(GroupName=name, Description=description, VpcId=vpc)["GroupId"]
        ec2.revoke_security_group_egress(GroupId=ids[id], IpPermissions=[everywhere])
    for id, (group, port, peer) in recording["rules"].items():
        source = {"UserIdGroupPairs": [{"GroupId": ids[peer]}]} if peer in ids else {"IpRanges": [{"CidrIp": peer}]}
        permission = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **source}
        made = ec2.authorize_security_group_ingress(GroupId=ids[group], IpPermissions=[permission])
        ids[id] = made["SecurityGroupRules"][0]["SecurityGroupRuleId"]
    for id, (address, groups) in recording["interfaces"].items():
        made = ec2.create_network_interface(SubnetId=subnet, PrivateIpAddress=address, Groups=[ids[g] for g in groups])
        ids[id] = made["NetworkInterface"]["NetworkInterfaceId"]
    state = json.dumps(recording["state"])
    for recorded, actual in ids.items():
        state = state.replace(recorded, actual)
    (workdir.root / "terraform.tfstate").write_text(state)


def released_swap(workdir: Workdir, files: list[str], recordings: list[str], rules: list[str]) -> None:
    """The first release was killed in the middle of a swap. An ordinary apply finishes that, and cuts nothing."""
    workdir.use([*files, SECOND])
    for name in recordings:
        workdir.reset()
        rebuild(workdir, json.loads((workdir.jobs / name).read_text()))
        require("app-berm-stand-in" in workdir.groups().values(), f"{name} has no stand-in")
        workdir.apply().never("lost")
        require(sorted(workdir.groups().values()) == ["app", "db"], f"the groups are {workdir.groups()}")
        same("rules", workdir.rules().values(), rules)
        same("temporary objects", stored_temporaries(workdir), [])
        workdir.settled()


def released_plan(workdir: Workdir, files: list[str], plan: str, state: str, words: list[str]) -> None:
    """A plan in format 1 has only the words of its steps. So it is shown with those, and is not applied."""
    workdir.use([*files, SECOND])
    shutil.copy(workdir.jobs / plan, workdir.root / PLAN)
    shutil.copy(workdir.jobs / state, workdir.root / "terraform.tfstate")
    workdir.run("show", PLAN).names(*words)
    require(json.loads(workdir.run("show", "-json", PLAN).stdout)["berm_steps"], "the JSON has no steps")
    refused = workdir.run("apply", PLAN, exits=(1,))
    refused.names("The plan's steps are not in its file", "Make a new plan")
    refused.never("write")
    require(
        (workdir.root / "terraform.tfstate").read_text() == (workdir.jobs / state).read_text(), "the state has changed"
    )


JUDGES: dict[str, Callable[..., None]] = {
    judge.__name__: judge
    for judge in (
        edited, cut_off, fleet, refused_takeover, last_write, fleeting_member, deleted_peer, stale_path, secret_parts,
        released_swap, released_plan,
    )
}  # fmt: skip
