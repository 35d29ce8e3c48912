"""The errors behind an error. The native kernel shares this file."""

from collections.abc import Iterator


def chain_of(error: BaseException) -> Iterator[BaseException]:
    """`error`, and once each, the errors that led to it or that it holds."""
    pending = [error]
    seen = set()
    for link in pending:
        if id(link) not in seen:
            seen.add(id(link))
            yield link
            pending += (other for other in (link.__cause__, link.__context__) if other is not None)
            if isinstance(link, BaseExceptionGroup):
                pending += link.exceptions
