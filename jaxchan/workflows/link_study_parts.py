"""The parts of a link study as they finish: kept for a resume, tracked, and their models saved."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flax import serialization

from jaxchan.files.atomic import safe_name
from jaxchan.link.decoder import Decoder
from jaxchan.link.scores import Score
from jaxchan.link.study.ranges import MethodRange
from jaxchan.link.study.results import Result, Trial, select
from jaxchan.store.folder import to_json
from jaxchan.store.tracking import Run
from jaxchan.training.model import Model
from jaxchan.workflows.job import Job


class Parts:
    """Gives each result an MLflow run under the study's."""

    def __init__(self, job: Job, first_seed: int) -> None:
        self._job, self._first_seed = job, first_seed
        self._runs: dict[Trial, Run] = {}

    def keep(self, name: str, compute: Callable[[], list[Result]]) -> list[Result]:
        """Compute a part, unless an interrupted study finished it, and track its results."""

        def packed() -> dict[str, Any]:  # as one array, since Orbax's cost is by the array
            data = serialization.msgpack_serialize([_pack(result) for result in compute()])
            return {"results": np.frombuffer(data, np.uint8)}

        data = self._job.once(f"results of {name}", packed)["results"].tobytes()
        results = [_unpack(each) for each in serialization.msgpack_restore(data)]
        for result in results:
            self._track(result)
        return results

    def log_methods(self, results: Sequence[Result], ranges: Sequence[MethodRange]) -> None:
        """A run for each method, with its working range and its errors by drive."""
        swept = [r for r in select(results, "levels", "extended") if r.score]
        costs = {each[:3]: each._asdict() for each in ranges}
        for label in dict.fromkeys(
            (r.trial.constellation, r.trial.method, r.trial.seed) for r in swept
        ):
            own = select(swept, constellation=label[0], method=label[1], seed=label[2])
            tags = _tags(own[0]) | {"sweep": "summary", "condition": "all"}
            with self._job.run.child(" ".join(label[:2]), tags=tags) as run:
                cost = costs.get(label, {})
                run.log_metrics(
                    {key: cost.get(key) for key in ("epochs", "known_symbols", "efficiency")}
                )
                run.log_metrics({"working_range": cost.get("width")})
                for result in own:
                    if result.score and result.trial.drive is not None:
                        errors = {
                            "ber_by_drive": result.score.ber,
                            "nmse_db_by_drive": result.score.nmse_db,
                        }
                        run.log_metrics(errors, round(result.trial.drive))

    def _track(self, result: Result) -> None:
        trial = result.trial
        run = self._runs[trial] = self._job.run.child(
            f"{trial.constellation} {trial.method} {trial.condition}",
            params={"drive": trial.drive, "level_pilots": trial.pilots},
            tags=_tags(result) | {"error": result.error or None},
            source=self._runs.get(result.source) if result.source else None,
        )
        run.log_metrics({k: v for k, v in result.row().items() if not isinstance(v, str)})
        run.log_curves(result.curves)
        trained_here = trial.sweep in ("levels", "stems") and result.epochs != 0
        if result.decoder and trained_here and trial.seed == self._first_seed:
            method = f"{trial.method}-stem" if trial.sweep == "stems" else trial.method
            folder = "/".join(
                map(safe_name, ["models", trial.constellation, method, trial.condition])
            )
            self._job.save_model(*result.decoder.packed(), folder, run)
        run.end("FAILED" if result.error and trial.sweep == "levels" else "FINISHED")


def _tags(result: Result) -> dict[str, Any]:
    trial = result.trial
    alone = (
        "exhaustive"
        if result.epochs
        else "baseline"
        if "volterra" in trial.method or trial.method == "linear"
        else "scratch"
    )
    return {
        "method": trial.method,
        "strategy": "transfer" if result.source else alone,
        "constellation": trial.constellation,
        "condition": trial.condition,
        "sweep": trial.sweep,
        "run_seed": trial.seed,
    }


def _pack(result: Result) -> dict[str, Any]:
    model, context = result.decoder.packed() if result.decoder else (Model("", {}, {}), None)
    text = result._replace(decoder=[model.method, model.facts, context], curves={}, views={})  # type: ignore[arg-type]
    arrays = {"params": model.params, "curves": dict(result.curves), "views": dict(result.views)}
    return {"text": to_json(text), **arrays}


def _unpack(packed: dict[str, Any]) -> Result:
    raw = Result(*json.loads(packed["text"]))._asdict()
    method, facts, context = raw["decoder"]
    return Result(**raw)._replace(
        trial=Trial(*raw["trial"]),
        score=raw["score"] and Score(*raw["score"]),
        source=raw["source"] and Trial(*raw["source"]),
        validation=raw["validation"] and tuple(raw["validation"]),
        decoder=context and Decoder.unpack(Model(method, packed["params"], facts), context),
        curves=packed["curves"],
        views=packed["views"],
    )
