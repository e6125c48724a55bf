"""`%%boundby`, for IPython and Jupyter."""

import argparse
import ast
import os
import shlex
from typing import Any, NoReturn

from IPython.core.error import UsageError

from ._blocks import profile
from ._command import Error


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


def _parse(line: str) -> argparse.Namespace:
    parser = _Parser("%%boundby", add_help=False)
    parser.add_argument("-o", dest="path", type=os.path.expanduser, metavar="FILE")
    parser.add_argument("--rate", type=int, metavar="HZ")
    parser.add_argument("-q", "--quiet", action="store_true")
    try:
        return parser.parse_args(shlex.split(line))
    except ValueError as error:
        parser.error(str(error))


def _compile(shell: Any, cell: str) -> tuple[Any, Any]:
    """Its statements, and the last expression if its value is to be shown."""
    # With the magic's own line, numbers are those that the editor shows.
    source = "# %%boundby\n" + shell.transform_cell(cell)
    # Releases differ in whether execution_count has moved on by now.
    history = shell.history_manager
    number = len(history.input_hist_raw) - 1 if history else shell.execution_count
    name = shell.compile.cache(source, number)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    value = None
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not cell.rstrip().endswith(";"):
        value = shell.compile(ast.Expression(tree.body.pop().value), name, "eval")
    return shell.compile(tree, name, "exec"), value


def register(shell: Any) -> None:
    def boundby(line: str, cell: str) -> object:
        """Runs the cell and shows what it was bound by.

        %%boundby [-o FILE] [--rate HZ] [-q]
        """
        block = profile(**vars(_parse(line)))
        statements, value = _compile(shell, cell)
        has_begun = False
        try:
            with block:
                has_begun = True
                exec(statements, shell.user_global_ns, shell.user_ns)
                return value and eval(value, shell.user_global_ns, shell.user_ns)
        except Error as error:
            if has_begun:
                raise
            raise UsageError(str(error)) from None

    shell.register_magic_function(boundby, "cell")
