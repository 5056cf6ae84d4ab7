"""Measures Tickring's speed beside other schedulers, and its firing through faults. See README.md."""

import argparse
import json
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import faults
import results
import workloads
from lab import HERE
from other_schedulers import PEERS
from results import Row
from speed import Speed


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    speed = commands.add_parser("speed", help="the speed table")
    speed.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    speed.add_argument("--soak-minutes", type=int, default=20)
    fault = commands.add_parser("faults", help="the fault table")
    fault.add_argument("--jobs", type=int, default=3_000, help="each fires every second")
    fault.add_argument("--outage", type=int, default=30, help="seconds for which a server is down")
    for table, rows in ((speed, Speed([], 0).rows), (fault, faults.rows(0, 0))):
        table.add_argument("rows", nargs="*", help=f"default: all of {', '.join(rows)}")
        table.add_argument("--out", type=Path, default=HERE.parent / "target/bench", help="a folder for the results")
    one = commands.add_parser("one", help="one workload on one scheduler, as a line of JSON")
    one.add_argument("system", choices=workloads.SYSTEMS)
    one.add_argument("workload", choices=("steady", "burst"))
    one.add_argument("jobs", type=int)
    one.add_argument("--nodes", type=int, default=1)
    one.add_argument("--target-ms", type=int, default=0, help="how long the sink takes to answer")
    return parser.parse_args()


def run_table(rows: dict[str, Callable[[], list[Row]]], chosen: list[str], stem: Path) -> bool:
    """Writes the results after every row, so that an interrupted run keeps what it has."""
    if unknown := set(chosen) - set(rows):
        sys.exit(f"no row is called {', '.join(unknown)}; the rows: {', '.join(rows)}")
    done: list[Row] = []
    for name in chosen or rows:
        try:
            measured = rows[name]()
        except (RuntimeError, OSError) as error:
            traceback.print_exc()
            measured = [Row(name, {}, "", False, note=f"could not be measured: {' '.join(str(error).split())[:200]}")]
        done += measured
        results.write(done, stem)
        print(*results.markdown(measured).splitlines()[2:], sep="\n", file=sys.stderr)
    print(f"\n{results.markdown(done)}\nWritten to {stem}.json, .md and .svg")
    return all(row.met is not False for row in done)


def main() -> bool:
    args = arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    if args.command == "speed":
        return run_table(Speed(args.peers, args.soak_minutes).rows, args.rows, args.out / "speed")
    if args.command == "faults":
        return run_table(faults.rows(args.jobs, args.outage), args.rows, args.out / "faults")
    with workloads.started(workloads.SYSTEMS[args.system], args.nodes, args.target_ms) as system:
        figures = (workloads.steady if args.workload == "steady" else workloads.burst)(system, args.jobs)
    print(json.dumps(figures))
    return bool(figures.get("held", not figures["faults"]))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
