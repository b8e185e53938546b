"""Answers a flag that other tools have, such as `--seed 3`, with the override that does the same here."""

from typing import Any

from typer.core import TyperCommand

from ..core.wording import nearest

_USUAL_NAMES = {
    "env": "env.id",
    "env_id": "env.id",
    "learning_rate": "agent.lr",
    "timesteps": "train.steps",
    "total_timesteps": "train.steps",
    "steps": "train.steps",
    "num_envs": "env.count",
}


class CommandWithHints(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [part for word in args for part in (word.split("=", 1) if word[:1] == "-" else [word])]
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Some versions of Typer bring their own, private, Click.
            takes_overrides = any(str(each.metavar).startswith("KEY=") for each in self.params)
            if type(error).__name__ == "NoSuchOption" and takes_overrides:
                flag = vars(error)["option_name"]
                following = words[words.index(flag) + 1 :] if flag in words else []
                value = following[0] if following and not following[0].startswith("--") else "VALUE"
                if key := _key_for(flag):
                    vars(error)["message"] += f". Settings take no dashes: write {key}={value}"
            raise


def _key_for(flag: str) -> str | None:
    from ..core.config.keys import all_keys

    name, keys = flag.lstrip("-").replace("-", "_").lower(), [key.dotted for key in all_keys()]
    ending = sorted((key for key in keys if f".{key}".endswith(f".{name}")), key=lambda key: key.count("."))
    return (
        _USUAL_NAMES.get(name) or next(iter(ending), None) or (nearest(name, keys) if "." in name else None)
    )
