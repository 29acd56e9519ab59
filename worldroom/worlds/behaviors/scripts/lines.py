"""Making QuickJS name the right line.

It notes a line only at a call, an operator or an expression statement, so it would blame
`const y = card.a.b` on some line before. Statements that start a line therefore get a mark: a
calculation in front that changes nothing. No line is added or moved.
"""

import re
from collections.abc import Callable

_SITES = re.compile(
    r"""^[ \t]*(?:
        (?P<declaration>)(?=(?:const|let)[ \t]+[\w$\[{])
      | (?:(?:\}[ \t]*)?else[ \t]+)?
        (?P<statement>)(?=(?:if|for|while|switch)[ \t]*\(|(?:return|var)[ \t]+[^\s:=])
    )""",
    re.MULTILINE | re.VERBOSE,
)
_MARKS = {"declaration": "0*0;", "statement": "if(0*0);else "}
"""A statement may be the body of another, so with its mark it must still be one."""
_PROBE = "//${)\n"
"""Nothing in code or in a comment, but a syntax error in a string or a template."""


def marked(source: str, compiles: Callable[[str], bool]) -> str:
    """The source as it is, unless QuickJS confirms that no mark is in its text or breaks it."""
    pieces, probed, start, ticks = [], [], 0, 0
    for site in _SITES.finditer(source):
        before, start = source[start : site.end()], site.end()
        ticks += before.count("`") - before.count("\\`")
        mark = "" if ticks % 2 else _MARKS[site.lastgroup or ""]
        pieces += [before, mark]
        probed += [before, mark and mark + _PROBE]
    if pieces and compiles(source) and compiles("".join([*probed, source[start:]])):
        return "".join([*pieces, source[start:]])
    return source
