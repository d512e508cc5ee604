"""The emulator takes a call once, however often an SDK sends it. Every other case counts on that."""

from collections.abc import Callable
from typing import Any

from workdir import Workdir, require


def repeated_call(workdir: Workdir) -> None:
    def send_again(attempts: int, **_: Any) -> int | None:
        """The seconds to wait before the next attempt, or None for no further one."""
        sent.append(attempts)
        return 0 if attempts == 1 else None

    sent: list[int] = []
    ec2 = workdir.ec2()
    ec2.meta.events.register_first("needs-retry.ec2.CreateVpc", send_again)
    made = [ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"] for _ in range(2)]
    require(sent == [1, 2, 1, 2], f"the attempts were {sent}")
    found = [vpc["VpcId"] for vpc in ec2.describe_vpcs()["Vpcs"] if not vpc["IsDefault"]]
    require(sorted(found) == sorted(made), f"two calls, each sent twice, made {found} and answered {made}")


JUDGES: dict[str, Callable[..., None]] = {"repeated_call": repeated_call}
