"""`nitlift farm template`: plans as an Open Job Description template, of the 2023-09 specification."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from nitlift.files import atomic_write
from nitlift.render.farm.plan import STEPS, Plan

_NAME_CHARACTERS = 40  # of the 64 that a step's name may have


def write_template(plans: list[Plan], path: Path, threads: int | None = None) -> None:
    """As JSON, which is also YAML. Each source has steps of its own, so one that fails holds up no other."""
    template = {
        "specificationVersion": "jobtemplate-2023-09",
        "name": f"nitlift {_label(path)}",
        "parameterDefinitions": [
            {
                "name": "Python",
                "type": "STRING",
                "default": sys.executable,
                "description": "The Python that has nitlift, as the workers know it",
            }
        ],
        "steps": [step for number, plan in enumerate(plans, 1) for step in _steps(plan, number, threads)],
    }
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(template, indent=2) + "\n")


def _steps(plan: Plan, number: int, threads: int | None) -> list[dict[str, Any]]:
    # Paths reach a task in this file alone, and no shell is run. Its own braces are on lines of their own, so a
    # pair can only be in a string, where an escape keeps OpenJD from taking it for an expression.
    data = re.sub(r"[{}]{2,}", lambda run: "".join(f"\\u{ord(brace):04x}" for brace in run[0]), plan.to_json())
    steps: list[dict[str, Any]] = []
    for name in STEPS:
        arguments = ["-m", "nitlift", "farm", "task", "{{Task.File.Plan}}", name, "{{Task.Param.Index}}"]
        arguments += ["--path-mapping", "{{Session.PathMappingRulesFile}}", "--log", "farm"]
        arguments += ["--threads", str(threads)] if threads else []
        index = {"name": "Index", "type": "INT", "range": f"0-{plan.task_count(name) - 1}"}
        action = {"command": "{{Param.Python}}", "args": arguments, "cancelation": {"mode": "NOTIFY_THEN_TERMINATE"}}
        step: dict[str, Any] = {
            "name": f"{name} {number} {_label(Path(plan.job.source))}",
            "parameterSpace": {"taskParameterDefinitions": [index]},
            "script": {"embeddedFiles": [{"name": "Plan", "type": "TEXT", "data": data}], "actions": {"onRun": action}},
        }
        if steps:
            step["dependencies"] = [{"dependsOn": steps[-1]["name"]}]
        if plan.job.options.get("device") == "cuda" and name != "join":
            step["hostRequirements"] = {"amounts": [{"name": "amount.worker.gpu", "min": 1}]}
        steps.append(step)
    return steps


def _label(path: Path) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", path.stem)[:_NAME_CHARACTERS]
