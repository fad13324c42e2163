"""`from tirc.script import ir as I`"""

from .. import _native
from .._errors import ParseError, refusal


def ir_module(members: type) -> _native.IRModule:
    """Gathers the `@T.prim_func` functions of a class."""
    functions = [(name, getattr(members, name)) for name in vars(members) if not name.startswith("__")]
    functions = [(name, member) for name, member in functions if isinstance(member, _native.PrimFunc)]
    if not functions:
        raise refusal(ParseError, "no-function", f"the class `{members.__name__}` holds no kernel")
    return _native.join(members.__name__, functions)
