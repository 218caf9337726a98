"""Progress bars, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields a function of what is being done and the fraction done. Away from a terminal it prints each new text."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=2
    ) as bar:
        task, shown = bar.add_task("", total=1.0), ""

        def update(text: str, fraction: float) -> None:
            nonlocal shown
            if not console.is_terminal and text != shown:
                console.print(text, markup=False, highlight=False, soft_wrap=True)
            shown = text
            bar.update(task, description=escape(text), completed=fraction)

        yield update
