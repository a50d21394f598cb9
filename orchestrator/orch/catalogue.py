"""What `orch methods` prints."""

import inspect
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from orch_methods.options import Options
from orch_methods.registry import Methods


class Option(NamedTuple):
    default: Any
    description: str
    choices: list[str]
    inference_only: bool


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    source: str
    readouts: tuple[str, ...]
    options: dict[str, Option]
    recipes: dict[str, dict[str, Any]]
    """Defaults that replace the options' own, by backbone family and dataset."""

    def __str__(self) -> str:
        headline, *others = self.readouts
        lines = [self.summary, f"Source: {self.source}"]
        lines.append(f"Readouts: {', '.join([f'{headline} (headline)', *others])}")
        lines.append("Options:" if self.options else "It has no options.")
        for name, option in self.options.items():
            others = [choice for choice in option.choices if choice != option.default]
            default = _spelt(option.default)
            lines.append(f"  {name}: {default}" + (f"  (or {', '.join(others)})" if others else ""))
            free = " Its values share one training." if option.inference_only else ""
            lines.append(f"      {option.description}{free}")
        for where, recipe in self.recipes.items():
            values = (f"{name}: {_spelt(value)}" for name, value in recipe.items())
            lines.append(f"Defaults for {where.replace(' ', ' on ')}: {', '.join(values)}")
        return "\n".join(lines)


def describe(name: str) -> Method:
    methods = Methods()
    learner = methods.learner(name := methods.add(name))
    model = learner.Options
    schema = model.model_json_schema()["properties"]
    options = {
        key: Option(
            field.default,
            _description(model, key),
            schema[key].get("enum", []),
            key in model.inference_only,
        )
        for key, field in model.model_fields.items()
    }
    summary = (inspect.getdoc(inspect.getmodule(learner)) or "").partition("\n")[0]
    return Method(name, summary, learner.source, learner.readouts, options, model.recipes)


def _spelt(value: Any) -> str:
    return json.dumps(value).strip('"')


def _description(model: type[Options], key: str) -> str:
    """An option that only has a new default keeps its base class's description."""
    fields = (base.model_fields.get(key) for base in model.__mro__ if issubclass(base, Options))
    return next((field.description for field in fields if field and field.description), "")
