"""Time jaxchan and its peers in turn, on the same work, and write a CSV. `make bench` runs this."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = {  # case: its size, its peer, and what the `check` columns hold
    "wgan-step": ("1 step, batch 64", "PyTorch", "critic loss"),
    "equalizer-sweep": ("1 epoch, 7 x 10240 symbols", "PyTorch", "loss after 10 epochs"),
    "equalizer-batched": ("1 epoch, 7 x 10240 symbols", "PyTorch", "loss after 10 epochs"),
    "tdl-profiles": ("10000 x 401 taps", "Sionna", "mean delay spread, ns"),
    "inh-profiles": ("10000 x 401 taps", "Sionna", "mean delay spread, ns"),
    "volterra": ("204800 samples", "OptiCommPy", "payload NMSE, dB"),
}


def run(python: str, side: str, *arguments: str) -> dict[str, float] | None:
    command = [python, str(Path(__file__).with_name(side)), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(*arguments, "did not run:", *done.stderr.splitlines()[-1:], file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def best_peer(python: str, case: str, scratch: str) -> tuple[str, dict[str, float]]:
    """The fastest of every thread count when eager, and of that count when compiled."""
    if case == "volterra":
        return "Numba", run(python, "side_peers.py", case, scratch)
    counts = [str(n) for n in sorted({1, min(4, os.cpu_count()), os.cpu_count()})]
    trials = {(n, "eager"): run(python, "side_peers.py", case, scratch, n, "eager") for n in counts}
    threads, _ = min(trials, key=lambda variant: trials[variant]["s"])
    if compiled := run(python, "side_peers.py", case, scratch, threads, "compiled"):
        trials[threads, "compiled"] = compiled
    threads, mode = min(trials, key=lambda variant: trials[variant]["s"])
    return f"{mode}, threads: {threads}", trials[threads, mode]


def compare(case: str, peer_python: str) -> dict[str, object]:
    size, peer, check = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        ours = run(sys.executable, "side_jaxchan.py", case, scratch)
        mode, theirs = best_peer(peer_python, case, scratch)
    row = {"case": case, "size": size, "peer": peer, "peer_mode": mode, "check": check}
    for side, figures in [("ours", ours), ("peer", theirs)]:
        row |= {f"{side}_{name}": float(f"{value:.4g}") for name, value in figures.items()}
    row["speedup"] = round(theirs["s"] / ours["s"], 1)
    print(row, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    rows = [compare(case, options.peer_python) for case in options.cases]
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
