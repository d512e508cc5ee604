"""Runs the AWS network jobs with the real provider, each against an emulator of its own.

A CASE is a name from --list, or a prefix of names that ends at a slash: `peering`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import changes
import drift
import judges
import refresh
import repeats
import rollouts
from workdir import NETWORKS, REGION, Failure, Json, Workdir, require

HERE = Path(__file__).resolve().parent
# These send probes through the network, which the emulator must then write down.
PROBING: dict[str, Callable[..., None]] = {"everyday": changes.everyday}
JUDGES = judges.JUDGES | drift.JUDGES | rollouts.JUDGES | refresh.JUDGES | repeats.JUDGES | PROBING


def environment(url: str) -> dict[str, str]:
    """The caller's, with nothing in it that could lead to another endpoint or account."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "TF_")) or k == "TF_CLI_CONFIG_FILE"}
    return kept | {
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "TF_INPUT": "0",
        "CHECKPOINT_DISABLE": "1",
    }


def check(name: str, case: Json, args: argparse.Namespace) -> tuple[bool, str]:
    """Runs one case against an emulator of its own, and returns the verdict and its report."""
    started, problem = time.monotonic(), None
    trace: list[str] = []
    with tempfile.TemporaryDirectory(prefix="aws-check-") as scratch:
        root, log = Path(scratch, "work"), Path(scratch, "calls.jsonl")
        root.mkdir()
        argv = [sys.executable, str(HERE.parent.parent / "emulator" / "emulator.py"), "--port=0", f"--log={log}"]
        if case["judge"] in PROBING:
            argv.append(f"--networks={log.parent / NETWORKS}")
        if case.pop("throttle", False):
            argv.append("--throttle")
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as emulator:
            try:
                url = emulator.stdout.readline().strip() if emulator.stdout else ""
                require(url, "the emulator did not start")
                workdir = Workdir(
                    args.binary, args.peer, root, HERE / "jobs", log, environment(url), args.timeout, trace
                )
                JUDGES[case.pop("judge")](workdir, **case)
            except Failure as failure:
                problem = str(failure)
            except (ValueError, LookupError, TypeError, FileNotFoundError) as error:
                problem = f"unreadable result: {error!r}"
            finally:
                emulator.terminate()
    took = f"({time.monotonic() - started:.0f} s)"
    if problem is None:
        return True, f"ok   {name} {took}"
    return False, "\n".join([f"FAIL {name}: {problem} {took}", *(trace if args.verbose else [])])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", nargs="?")
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--slow", action="store_true", help="also run the cases that CI leaves out")
    parser.add_argument("--peer", default="terraform", help="the engine that must accept berm's files and state")
    parser.add_argument("--parallel", type=int, default=3, help="cases at a time")
    parser.add_argument("--timeout", type=int, default=900, help="seconds for each command")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the output and write calls of failures")
    args = parser.parse_intermixed_args()
    cases = tomllib.loads((HERE / "jobs" / "cases.toml").read_text()) | changes.cases()
    if args.list:
        print("\n".join(cases))
        return 0
    if "TF_CLI_CONFIG_FILE" not in os.environ:
        parser.error("TF_CLI_CONFIG_FILE must name a mirror of providers; `cargo xtask aws` sees to that")
    args.binary = os.path.abspath(shutil.which(args.binary or "") or parser.error(f"cannot run {args.binary}"))
    args.peer = os.path.abspath(shutil.which(args.peer) or parser.error(f"cannot run the peer {args.peer}"))
    slow = {name for name, case in cases.items() if case.pop("slow", False)}
    names = [] if args.cases else [name for name in cases if args.slow or name not in slow]
    for prefix in args.cases:
        names += [n for n in cases if f"{n}/".startswith(f"{prefix.rstrip('/')}/")] or parser.error(f"no case {prefix}")
    names, failed = list(dict.fromkeys(names)), 0
    with ThreadPoolExecutor(args.parallel) as pool:
        for passed, report in pool.map(lambda name: check(name, cases[name], args), names):
            failed += not passed
            print(report, flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
