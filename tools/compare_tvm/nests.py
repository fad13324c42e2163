"""Reads the loop nests out of printed TIR."""

import ast
import re

# A loop's kind and extent; a symbolic extent is None.
Loop = tuple[str, int | None]
Nest = tuple[str, list[Loop]]


def constant(node: ast.expr) -> int | None:
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("T.int32", "T.int64") and node.args:
        node = node.args[0]
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else None


def loops_of(call: ast.Call) -> list[Loop]:
    kind = ast.unparse(call.func).removeprefix("T.")
    bounds = [constant(argument) for argument in call.args]
    if kind == "grid":
        return [("serial", extent) for extent in bounds]
    begin, end = ([0, *bounds])[-2:]
    return [("serial" if kind == "range" else kind, None if begin is None or end is None else end - begin)]


def nests_under(node: ast.AST, loops: list[Loop]) -> list[Nest]:
    found: list[Nest] = []
    if isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
        loops = loops + loops_of(node.iter)
    elif isinstance(node, ast.With):
        opened = re.fullmatch(r"T\.s?block\('(.*)'\)", ast.unparse(node.items[0]))
        if opened and opened[1] != "root":
            found.append((opened[1], loops))
    for child in ast.iter_child_nodes(node):
        found += nests_under(child, loops)
    return found


def nests(text: str) -> list[Nest]:
    """Each block with the loops around it."""
    without_type_parameters = re.sub(r"(def \w+)\[.*?\]", r"\1", text)
    return nests_under(ast.parse(without_type_parameters), [])


def difference(text: str, wanted_text: str) -> str:
    """The first difference between two programs' nests, or nothing. Any extent matches a symbolic one."""
    got, wanted = nests(text), nests(wanted_text)
    if [name for name, _ in got] != [name for name, _ in wanted]:
        return f"blocks {[name for name, _ in got]}, wanted {[name for name, _ in wanted]}"
    for (name, loops), (_, wanted_loops) in zip(got, wanted, strict=True):
        if len(loops) != len(wanted_loops) or any(
            loop != other and (loop[0], None) != other
            for loop, other in zip(loops, wanted_loops, strict=True)
        ):
            return f"loops around {name}: {loops}, wanted {wanted_loops}"
    return ""
