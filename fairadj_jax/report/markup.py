"""A table of text cells, as Markdown and as LaTeX. Users' text stays text in both."""

import dataclasses
import re
from collections.abc import Sequence

# An underscore inside a word is no emphasis, and keys read better without the backslash.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[#+>-](?!\d)")
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "†": r"$^\dagger$", "–": "--"}
)


@dataclasses.dataclass(frozen=True)
class TextTable:
    """The columns after the first `text_columns` are aligned as numbers."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    def markdown(self) -> str:
        rule = ["---"] * self.text_columns + ["--:"] * (len(self.header) - self.text_columns)
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        alignment = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            r"% Needs \usepackage{booktabs,adjustbox}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
