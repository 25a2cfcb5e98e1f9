"""The widget's keyboard shortcuts."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from app_model.types import KeyBinding

CLICK_MODE, TEACH_MODE, NEXT_OUTLINE = "K", "T", "N"
CONTROL = "Cmd" if sys.platform == "darwin" else "Ctrl"
UNDO, REDO = f"{CONTROL}+Z", f"{CONTROL}+Shift+Z"


class Keys:
    """Binds keys on the viewer or on a layer, and gives back what they did before."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[Any, dict[KeyBinding, Any]]] = {}

    def bind(self, owner: Any, actions: Mapping[str, Callable[[Any], None]]) -> None:
        self.release(owner)
        keys = {KeyBinding.from_str(key): action for key, action in actions.items()}
        self._before[id(owner)] = owner, {key: owner.keymap.get(key) for key in keys}
        for key, action in keys.items():
            owner.bind_key(key, action, overwrite=True)

    def release(self, owner: Any) -> None:
        _, before = self._before.pop(id(owner), (None, {}))
        for key, action in before.items():
            owner.bind_key(key, action, overwrite=True)
