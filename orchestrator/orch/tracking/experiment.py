"""A results folder's MLflow experiment, in mlflow.db or on a server."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from orch.tracking.runs import Contents

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PAGE = 1000
TAGS = {"mlflow.experimentKind": "custom_model_development"}  # the UI opens on runs, not traces


class Experiment:
    def __init__(self, client: "MlflowClient", name: str, artifacts: str | None = None) -> None:
        self.client = client
        if (found := client.get_experiment_by_name(name)) is None:
            self.id: str = client.create_experiment(name, artifacts, TAGS)
            return
        self.id = found.experiment_id
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(self.id)

    def runs(self, tag: str, condition: str = "") -> "dict[str, list[Run]]":
        """The live runs that meet `condition`, by their value of `tag`; without it, under ""."""
        runs = defaultdict(list)
        token = None
        while True:
            page = self.client.search_runs([self.id], condition, max_results=PAGE, page_token=token)
            for run in page:
                runs[run.data.tags.get(tag, "")].append(run)
            if not (token := page.token):
                return runs

    def keep_one(
        self,
        runs: "list[Run]",
        stamps: Sequence[str],
        tags: dict[str, str],
        contents: Callable[[], Contents],
    ) -> str:
        """The id of a whole run with one of `stamps`, or of a new one with the first.

        The rest of `runs`, which are out of date or were cut short, go to MLflow's bin.
        """
        whole = (run for run in runs if run.info.status == "FINISHED")
        kept = next((run for run in whole if run.data.tags.get("result") in stamps), None)
        self.delete([run for run in runs if run is not kept])
        return kept.info.run_id if kept else self._create(contents(), tags | {"result": stamps[0]})

    def delete(self, runs: "list[Run]") -> None:
        for run in runs:
            self.client.delete_run(run.info.run_id)

    def _create(self, contents: Contents, tags: dict[str, str]) -> str:
        from mlflow.entities import Metric, Param

        end = int(contents.end.timestamp() * 1000)
        start = end - int(contents.seconds * 1000)
        run = self.client.create_run(self.id, start, contents.tags | tags, contents.name[:250])
        self.client.log_batch(
            run.info.run_id,
            [Metric(key, value, end, step) for (key, step), value in contents.points.items()],
            [Param(key, str(value)) for key, value in contents.params.items() if value is not None],
        )
        self.client.set_terminated(run.info.run_id, end_time=end)
        return str(run.info.run_id)
