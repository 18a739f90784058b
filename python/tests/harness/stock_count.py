"""A classic verifiers environment: count the stock with a tool, and say the number."""

from pathlib import Path

import verifiers as vf
from datasets import Dataset

ITEMS = ["bolts", "nuts", "nails", "hinges", "rivets", "washers"]


def count(item: str) -> str:
    """Counts an item.

    Args:
        item: What to count.
    """
    return str(len(item))


class StockEnv(vf.ToolEnv):
    async def setup_state(self, state):
        state["shelf"] = f"shelf {state['example_id']}"
        marker = state.get("info", {}).get("fails_once")
        if marker and not Path(marker).exists():
            Path(marker).touch()
            raise vf.SandboxError("The sandbox did not start.")
        return state


def correct(completion, answer, aisle=0):
    if answer == "raise":
        raise ValueError("The reward is broken.")
    return float(bool(completion) and completion[-1].content == answer) + aisle / 100


def load_environment(bonus: float = 0.0):
    def rows(items):
        return Dataset.from_list(
            [
                {"question": item, "answer": str(len(item)), "info": {"unit": "box"}, "aisle": at, "source": "depot"}
                for at, item in enumerate(items)
            ]
        )

    def extra_credit(**_):
        return bonus

    rubric = vf.Rubric(funcs=[correct, extra_credit])
    return StockEnv(
        dataset=rows(ITEMS[:2]),
        eval_dataset=rows(ITEMS),
        system_prompt="Count the stock.",
        tools=[count],
        rubric=rubric,
        sampling_args={"temperature": 0.5, "extra_body": {"top_k": 7}},
    )
