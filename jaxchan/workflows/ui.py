"""`jaxchan ui`: MLflow's pages for the store that the other commands write to."""

import subprocess
import sys
from pathlib import Path

from jaxchan.errors import InputError, JaxchanError
from jaxchan.store.connection import mlflow_environment, tracking_uri


def open_ui(port: int = 5000) -> None:
    """Serve MLflow's UI on the loopback address until interrupted."""
    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print("MLFLOW_TRACKING_URI names a server, which has its own pages: open it in a browser.")
        return
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise InputError(
            f"There are no runs at {uri}. Start this where you ran fit or study, or set "
            "MLFLOW_TRACKING_URI."
        )
    print(f"Serving http://127.0.0.1:{port} (Ctrl-C ends it)")
    print('Choose "Model training" at the top left to see the runs.', flush=True)
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | mlflow_environment()
    environment["MLFLOW_BACKEND_STORE_URI"] = uri  # not an argument: it may hold a password
    command = [sys.executable, "-P", "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, env=environment) as server:
        try:
            if server.wait():
                raise JaxchanError(f"MLflow's server ended. If port {port} is taken, try --port.")
        finally:
            server.terminate()
