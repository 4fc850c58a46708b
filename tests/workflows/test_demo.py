import json

CONFIG = """
[channel]
simulation = {scenario = "inh-nlos", taps = 64}
study = {methods = ["replay", "statistical"], positions = 8, simulated_held_out = 12, draws = 100}

[link]
drives_mv = [450, 650]
signal.symbols = 2560
network.epochs = 3

[link.study]
constellations = ["qam64"]
transfer_epochs = [2]
new_methods = []
pilot_sweep = []
awgn_epochs = 0
reach = 1
"""


def test_the_demo_prints_both_jobs_and_joins_their_reports(cli, tmp_path, mlflow_client):
    (tmp_path / "small.toml").write_text(CONFIG)
    done = cli("demo", "--config", tmp_path / "small.toml", "--out", tmp_path / "demo")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("(simulated data)") == 2
    page = (tmp_path / "demo/report.html").read_text(encoding="utf-8")
    assert page.count("<img") == len(list(tmp_path.glob("demo/*/figures/*.pdf"))) > 4
    for job in ("channel", "link"):
        result = json.loads((tmp_path / "demo" / job / "result.json").read_text())
        assert mlflow_client().get_run(result["run_id"]).info.status == "FINISHED"
