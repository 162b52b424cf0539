"""Writes the tables of configuration.md from the settings' declarations: `make docs`."""

import dataclasses
from pathlib import Path

import crespjax
from crespjax.auxiliary import objective_class
from crespjax.settings.loading import lookup, shipped_configs
from crespjax.settings.rules import describe
from crespjax.settings.schema import SETTINGS

MARK = "<!-- `make docs` writes the rest of this page. -->\n"


def render() -> str:
    config = crespjax.get_config("crespt")
    lines = ["| Key | In `crespt` | Meaning | Accepts |", "|---|---|---|---|"]
    for key, setting in SETTINGS.items():
        value = lookup(config, key)
        lines.append(f"| `{key}` | {value if value != '' else 'empty'} | {setting.help} | {describe(setting.rule)} |")

    users: dict[tuple[str, str, str], list[str]] = {}
    for name in sorted(shipped_configs()):
        objective = objective_class(crespjax.get_config(name).auxiliary.objective)
        for field in dataclasses.fields(objective) if objective else ():
            users.setdefault((field.name, field.metadata["help"], describe(field.metadata["rule"])), []).append(name)
    lines += [
        "",
        "### The auxiliary objective",
        "",
        "These keys depend on the objective, and each config gives its values.",
        "",
    ]
    lines += ["| Key | Configs | Meaning | Accepts |", "|---|---|---|---|"]
    for (key, meaning, accepts), names in sorted(users.items()):
        lines.append(f"| `auxiliary.{key}` | {', '.join(names)} | {meaning} | {accepts} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = Path(__file__).with_name("configuration.md")
    page.write_text(page.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + render(), encoding="utf-8")
