import subprocess
import sys
from pathlib import Path


def test_both_jobs_resume_from_a_kill_to_the_undisturbed_result():
    script = Path(__file__).parents[2] / "benchmarks/resilience.py"
    command = [sys.executable, script, "--quick", "--kills", "1", "--together", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("same result") == 2
