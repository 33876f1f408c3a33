"""A span as a decorator."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._native import span


def decorate(template: span, function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives each call of `function` a span of its own, so that calls may recurse and overlap."""
    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with template._copy():
                return await function(*args, **kwargs)

        return coroutine

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with template._copy():
            return function(*args, **kwargs)

    return call
