"""Between a trainer's rows and a host's."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from ._address import TOKEN_VAR, Address, encode
from ._client import Client, Record
from ._errors import RollpoolError, log
from ._options import Selection
from ._ratios import mix_by_ratio
from ._session import Session

# The host's own row, as JSON text: Arrow would give every row's `info` the keys of all the others.
ROW_COLUMN = "rollpool_row"


def sources_of(urls: str | Mapping[str, str], token_var: str) -> dict[str, tuple[Address, str, Record]]:
    """Each environment that can be stepped, by the name in a row's `environment` column."""
    if not isinstance(urls, str | Mapping) or not urls:
        raise RollpoolError("INVALID_OPTIONS", "Give a host's URL, or a dict of URLs by name.")
    found = {}
    for name, url in ({"": urls} if isinstance(urls, str) else urls).items():
        address = Address(url, token_var)
        sources = address.controls()
        if not sources:
            raise RollpoolError("INVALID_ENV", f"The environment at {url} runs its own loop, and cannot be stepped.")
        for source, controls in sources.items():
            found["/".join(filter(None, [name, source]))] = (address, source, controls)
    return found


def trainer_rows(
    url: str | Mapping[str, str],
    *,
    token_var: str = TOKEN_VAR,
    keep_ratios: bool = True,
    **selection: Unpack[Selection],
) -> list[Record]:
    """Rows for `Dataset.from_list`, with the environment's system prompt and examples.

    The split defaults to train, if there is one. A group's training rows are repeated so that each source has the
    share that its ratio gives it, unless `keep_ratios` is false.
    """
    sources = sources_of(url, token_var)
    rows = []
    for address in dict.fromkeys(address for address, _, _ in sources.values()):
        own = {source: (name, controls) for name, (at, source, controls) in sources.items() if at == address}
        session = Session(address, wait_s=120)
        prompts: dict[str, list[Record]] = {}
        try:
            for row in _chosen_rows(address, set(own), selection, keep_ratios):
                name, controls = own.get("") or own[row["source"]]
                text = encode(row)
                if text not in prompts:
                    prompt = session.reset({"row": row})["metadata"]["prompt"]
                    prompts[text] = prompt if controls["single_step"] else _before_opening(prompt, row)
                rows.append({"prompt": prompts[text], ROW_COLUMN: text, **({"environment": name} if name else {})})
        finally:
            session.close()
    return rows


def _chosen_rows(address: Address, stepped: set[str], selection: Selection, keep_ratios: bool) -> list[Record]:
    """The selected rows of the sources that can be stepped."""
    if "" in stepped:
        return _dataset(address, selection)
    ratios = address.ratios() if keep_ratios and selection.get("split") != "eval" else {}
    if ratios is None:
        log.warning("The host at %s is too old to give its sources' ratios, so each row is given once.", address.url)
    count = selection.get("num_examples")
    wanted = selection.copy()
    # The host would take them all from its first source. It is still sent a bad count, which it refuses.
    if ratios and isinstance(count, int) and count > 0:
        del wanted["num_examples"]
    rows = _dataset(address, wanted)
    if left_out := sorted({row["source"] for row in rows} - stepped):
        log.warning("These sources run their own loops, so their rows are left out: %s.", ", ".join(left_out))
    rows = [row for row in rows if row["source"] in stepped]
    return mix_by_ratio(rows, ratios, count) if ratios else rows


def _dataset(address: Address, selection: Selection) -> list[Record]:
    with Client(address.url, token_var=address.token_var) as client:
        chosen: Selection = {"split": "train", **selection}
        try:
            return client.get_dataset(**chosen)
        except RollpoolError as error:
            # A training split that is there but empty has the same code, and must not be swapped for test rows.
            if "split" in selection or error.code != "DATASET_EMPTY" or "no training dataset" not in error.message:
                raise
        log.warning("The environment at %s has no training split, so its eval rows are used.", address.url)
        return client.get_dataset(**selection)


def _before_opening(whole: list[Record], row: Record) -> list[Record]:
    """The opening depends on the seed, which a trainer may change, so it is left for `reset` to add."""
    asked = _messages(row.get("prompt") or row["question"])[-1]
    for at in reversed(range(len(whole))):
        if whole[at]["role"] == asked["role"] == "user" and text_of(whole[at]).startswith(text_of(asked)):
            return [*whole[:at], {**whole[at], "content": asked["content"]}]
    return whole


def host_row(columns: Mapping[str, Any]) -> Record | None:
    """The task in a trainer's row, or None if it has no prompt. Columns that are not JSON, such as images, stay here."""
    if columns.get(ROW_COLUMN):
        return dict(json.loads(columns[ROW_COLUMN]))
    prompt = columns.get("prompt")
    if not any(message.get("content") for message in _messages(prompt)) and not columns.get("question"):
        return None
    row = {name: value for name, value in columns.items() if value is not None and _is_json(value)}
    if isinstance(prompt, list):
        # Arrow fills in the keys that only other messages have.
        row["prompt"] = [{key: value for key, value in one.items() if value is not None} for one in prompt]
    return row


def _is_json(value: object) -> bool:
    try:
        encode(value)
    except RollpoolError:
        return False
    return True


def _messages(prompt: str | Sequence[Record] | None) -> Sequence[Record]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt or []


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)


def unseen(whole: Sequence[Record], prompt: str | Sequence[Record] | None) -> str | None:
    """What the host's prompt has and the trainer's lacks, to be joined to the trainer's last message."""
    shown = [text for message in _messages(prompt) if (text := text_of(message))]
    missing = []
    for text in map(text_of, whole):
        known = max((one for one in shown if text == one or text.startswith(one + "\n\n")), key=len, default="")
        if rest := text.removeprefix(known + "\n\n" if known != text and known else known):
            missing.append(rest)
    follows_text = any(text_of(message) for message in _messages(prompt)[-1:])
    return ("\n\n" if follows_text else "") + "\n\n".join(missing) if missing else None
