"""A pool merges `extra_body` into a request, and an SDK takes only its own arguments by name."""

from collections.abc import Mapping

from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from .._client import Record

SDK_ARGUMENTS = frozenset(CompletionCreateParamsBase.__annotations__)


def nest_extra_body(flat: Mapping[str, object], given: Mapping[str, object]) -> Record:
    """Puts each argument where the harness had it in `given`, or else where OpenAI's SDK takes it."""
    given_extra = given.get("extra_body")
    nested: Record = {}
    for name, value in flat.items():
        was_extra = isinstance(given_extra, Mapping) and name in given_extra
        if not was_extra and (name in given or name in SDK_ARGUMENTS):
            nested[name] = value
        else:
            nested.setdefault("extra_body", {})[name] = value
    return nested
