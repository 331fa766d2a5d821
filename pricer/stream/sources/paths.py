"""Finds values in nested JSON."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

from msgspec import DecodeError, ValidationError, json

from pricer.catalog.sources import Paths
from pricer.engine.receipts import Refused

_SCALAR = str | int | float | bool | None
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_FRAME = 5  # bytes: a zero, then a schema's id


class Reader:
    """Decodes only what lies on these paths, which is several times quicker."""

    def __init__(self, paths: Iterable[tuple[str, ...]] | None = None) -> None:
        self._decode = json.Decoder(dict if paths is None else _shape(list(paths))).decode

    def read(self, value: bytes) -> Any:
        if value[0] == 0 and value[_FRAME : _FRAME + 1] == b"{":
            value = value[_FRAME:]
        try:
            return self._decode(value)
        except ValidationError:
            raise Refused("invalid", "the record is not a JSON object") from None
        except (DecodeError, UnicodeDecodeError) as error:
            if _SURROGATE.search(value):  # JavaScript leaves half an emoji when it cuts a title
                return self.read(_SURROGATE.sub(rb"\\ufffd", value))
            kind = {b"\0": "Avro or Protobuf, from a schema registry", b"Obj\1": "Avro"}
            looks = kind.get(value[:1]) or kind.get(value[:4])
            why = f"it looks like {looks}" if looks else error
            raise Refused("not_json", f"the record is not JSON: {why}") from None
        except RecursionError:
            raise Refused("too_deep", "the JSON is nested too deeply") from None


def find(node: Any, paths: Paths) -> Any:
    """None if none of them leads to a value. Through a list, it finds a list."""
    for path in paths:
        value = node
        for key in path:
            value = value.get(key) if type(value) is dict else _in_list(value, key)
        if value is not None and value != "":
            return value
    return None


def fields_of(node: Any, above: str = "") -> Iterator[str]:
    """The shallowest first."""
    members = node if isinstance(node, dict) else {}
    yield from (above + key for key, value in members.items() if not isinstance(value, dict))
    for key, value in members.items():
        yield from fields_of(value, f"{above}{key}.") if above.count(".") < 3 else ()


def written(paths: Paths) -> str:
    return " or ".join(".".join(path) for path in paths)


def _in_list(value: Any, key: str) -> Any:
    if type(value) is not list:
        return None
    if key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    return [each[key] for each in value if type(each) is dict and key in each] or None


def _shape(paths: list[tuple[str, ...]]) -> Any:
    fields = {}
    for key in {path[0] for path in paths}:
        below = [path[1:] for path in paths if path[0] == key]
        if all(path and not path[0].isdecimal() for path in below):
            inner = _shape(below)
            fields[key] = inner | list[inner | list[Any] | _SCALAR] | _SCALAR  # type: ignore[valid-type]
        else:
            fields[key] = Any
    return TypedDict("Shape", fields, total=False)  # type: ignore[operator]
