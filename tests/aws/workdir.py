"""A working directory, the emulator behind it, and what a judge can do with the two."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

Json = Any
REGION, PLAN = "us-east-1", "check.tfplan"
NETWORKS = "networks.jsonl"
READ_ONLY = ("init", "validate", "plan", "show", "output", "drift", "reach", "discover", "upgrade")


class Failure(Exception):
    pass


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def same(what: str, got: Iterable[Any], want: Iterable[Any]) -> None:
    got, want = set(got), set(want)
    require(got == want, f"{what}: missing {sorted(want - got)}, unexpected {sorted(got - want)}")


@dataclass
class Result:
    command: str
    stdout: str
    printed: str
    calls: list[Json]

    def names(self, *words: str) -> None:
        for word in words:
            require(word in self.printed, f"`{self.command}` did not name {word}")

    def never(self, field: str) -> None:
        """Requires that no call has this field of the emulator's log set."""
        for call in self.calls:
            require(not call[field], f"`{self.command}`: {call['action']} has {field}: {call[field]!s:.160}")


@dataclass
class Workdir:
    """A working directory and the emulator behind it."""

    binary: str
    peer: str
    root: Path
    jobs: Path
    log: Path
    env: dict[str, str]
    timeout: int
    trace: list[str]

    def spawn(self, *argv: str) -> tuple[int, str, str]:
        with subprocess.Popen(
            argv, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, encoding="utf-8", errors="replace", start_new_session=True,
        ) as process:  # fmt: skip
            try:
                out, err = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise Failure(f"`{shlex.join(argv[1:])}` timed out") from None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        self.trace.append(f"$ {shlex.join(argv)}\n{'' if argv[1] == 'show' else out}{err}")
        return process.returncode, out, err

    def ask_console(self, expression: str, *args: str) -> str:
        argv = [self.binary, "console", *args]
        return subprocess.check_output(
            argv, cwd=self.root, env=self.env, input=expression, encoding="utf-8", timeout=self.timeout
        )

    def kill_after_write(self, *args: str, writes: int = 1) -> bool:
        """Starts an apply and kills it as soon as AWS has taken so many writes. False if it ended by itself."""
        with self.log.open() as log, tempfile.TemporaryFile("w+") as output:
            log.seek(0, os.SEEK_END)
            argv = [self.binary, "apply", "-no-color", "-auto-approve", *args]
            with subprocess.Popen(
                argv, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ) as process:
                calls, deadline = "", time.monotonic() + self.timeout
                while process.poll() is None and calls.count('"write": true') < writes and time.monotonic() < deadline:
                    calls += log.read()
                    time.sleep(0.002)
                process.kill()
            # Calls that were on their way still arrive.
            time.sleep(0.3)
            while log.read():
                time.sleep(0.3)
            output.seek(0)
            self.trace.append(f"$ {shlex.join(argv)}\n{output.read()}")
            require(time.monotonic() < deadline, "`apply` timed out")
            require(process.returncode in (0, -signal.SIGKILL), f"`apply` exited {process.returncode} after a kill")
            return process.returncode != 0

    def networks(self) -> list[Json]:
        """The whole network after each write."""
        return [json.loads(line) for line in (self.log.parent / NETWORKS).read_text().splitlines()]

    def calls(self) -> list[Json]:
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def run(self, command: str, *args: str, exits: tuple[int, ...] = (0,)) -> Result:
        """Runs the engine. No write may be refused, and a read-only command may not write."""
        start, title = len(self.calls()), " ".join([command, *args])
        status, out, err = self.spawn(self.binary, command, "-no-color", *args)
        result = Result(title, out, out + err, self.calls()[start:])
        writes = [call for call in result.calls if call["write"]]
        self.trace += [json.dumps(call) for call in writes]
        refused = sorted({f"{call['action']} ({call['error']})" for call in writes if call["error"]})
        require(not refused, f"`{title}`: AWS refused {', '.join(refused)}")
        error = " ".join((result.printed.partition("Error: ")[2] or err).split())[:200]
        require(status in exits, f"`{title}` exited {status}, not {' or '.join(map(str, exits))}. {error}".strip())
        if command in READ_ONLY:
            result.never("write")
        return result

    def write(self, files: list[str]) -> None:
        """Makes these files, and the contents of these folders, the configuration."""
        for old in self.root.glob("*.tf"):
            old.unlink()
        for path in (self.jobs / file for file in files):
            if path.is_dir():
                shutil.copytree(path, self.root, dirs_exist_ok=True)
            else:
                shutil.copy(path, self.root)

    def use(self, files: list[str]) -> None:
        self.write(files)
        self.run("init")

    def apply(self, *args: str) -> Result:
        return self.run("apply", "-auto-approve", *args)

    def settled(self, *args: str) -> None:
        self.run("plan", "-detailed-exitcode", *args)

    def planned(self) -> list[Json]:
        """The changes to managed resources in the saved plan."""
        changes = json.loads(self.run("show", "-json", PLAN).stdout).get("resource_changes") or []
        return [change for change in changes if change["mode"] == "managed"]

    def state(self) -> dict[str, Json]:
        def walk(module: Json) -> Iterator[Json]:
            yield from module.get("resources") or []
            for child in module.get("child_modules") or []:
                yield from walk(child)

        root = json.loads(self.run("show", "-json").stdout)["values"]["root_module"]
        return {item["address"]: item for item in walk(root) if item["mode"] == "managed"}

    def reference(self) -> "Workdir":
        """A copy of the configuration and state, in the peer's hands."""
        root = Path(tempfile.mkdtemp(dir=self.root.parent))
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns(".*", PLAN), dirs_exist_ok=True)
        copy = Workdir(self.peer, self.peer, root, self.jobs, self.log, self.env, self.timeout, self.trace)
        copy.run("init")
        return copy

    def reset(self) -> None:
        """Empties the emulator and forgets the state. The providers stay installed."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{self.env['AWS_ENDPOINT_URL']}/moto-api/reset", data=b"", timeout=self.timeout).close()
        for path in self.root.glob("terraform.tfstate*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def by_hand(self, script: str) -> str:
        status, out, err = self.spawn(sys.executable, str(self.jobs / script))
        require(status == 0, f"{script} failed: {err[-200:]}")
        return out

    def ec2(self, account: str | None = None, region: str = REGION) -> Any:
        session, url = boto3.Session("test", "test"), self.env["AWS_ENDPOINT_URL"]
        if account:
            sts = session.client("sts", region, endpoint_url=url)
            keys = sts.assume_role(RoleArn=f"arn:aws:iam::{account}:role/check", RoleSessionName="check")["Credentials"]
            session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
        return session.client("ec2", region, endpoint_url=url)

    def groups(self) -> dict[str, str]:
        """Names by id, without the default groups. A generated name is given as its prefix."""
        found = self.ec2().describe_security_groups()["SecurityGroups"]
        names = {group["GroupId"]: re.sub(r"[0-9a-f]{26}$", "", group["GroupName"]) for group in found}
        return {id: name for id, name in names.items() if name != "default"}

    def rules(self) -> dict[str, str]:
        """By id, as `app in tcp 443-443 10.0.0.0/8` or `app out all OTHER_GROUP`."""
        names, found = self.groups(), {}
        for rule in self.ec2().describe_security_group_rules()["SecurityGroupRules"]:
            protocol, way = rule["IpProtocol"], "out" if rule["IsEgress"] else "in"
            ports = "all" if protocol == "-1" else f"{protocol} {rule['FromPort']}-{rule['ToPort']}"
            peer = rule.get("CidrIpv4") or rule.get("CidrIpv6") or rule.get("PrefixListId")
            peer = peer or rule["ReferencedGroupInfo"]["GroupId"]
            if group := names.get(rule["GroupId"]):
                found[rule["SecurityGroupRuleId"]] = f"{group} {way} {ports} {names.get(peer, peer)}"
        return found

    def attachments(self) -> set[tuple[str, str]]:
        """Pairs of interface id and group id."""
        found = self.ec2().describe_network_interfaces()["NetworkInterfaces"]
        return {(eni["NetworkInterfaceId"], group["GroupId"]) for eni in found for group in eni["Groups"]}

    def destroy(self, *args: str) -> None:
        self.run("destroy", "-auto-approve", *args)
        same("groups after destroy", self.groups().values(), [])
        for place in {(call["account"], call["region"]) for call in self.calls() if call["action"] == "CreateVpc"}:
            vpcs = self.ec2(*place).describe_vpcs()["Vpcs"]
            same("VPCs after destroy", [vpc["VpcId"] for vpc in vpcs if not vpc["IsDefault"]], [])
