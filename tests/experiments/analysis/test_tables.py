"""The tables for a paper: their digits, and that users' text stays text."""

import shutil
import string
import subprocess
from xml.etree import ElementTree

import pytest
from compare_kit import fake_group
from markdown_it import MarkdownIt

from rlrun.experiments import compare
from rlrun.experiments.analysis.tables.latex import as_latex, escaped
from rlrun.experiments.analysis.tables.table import Table, figure_cells
from rlrun.experiments.analysis.wrapping import wrapped

LABELS = [
    string.punctuation,
    r"[x](y) *a* <b> `c` a|b &amp; \input{secret}",
    "* DQN--2 ε=λ² é 中",
]


@pytest.mark.parametrize(
    ("figures", "cells"),
    [
        ([(0.85321, 0.71234, 0.93456), (1.0, 1.0, 1.0)], ["0.85 [0.71, 0.93]", "1.00 [1.00, 1.00]"]),
        ([(431.27, 388.4, 470.1), (None, None, None)], ["431 [388, 470]", "-"]),
        ([(-83.2712, -83.61, -82.95)], ["-83.27 [-83.61, -82.95]"]),
        ([(12345.6, None, None), (-0.2, None, None)], ["12346", "0"]),
        ([(0.012345, None, None)], ["0.0123"]),
        ([(500.0, 499.9999999, 500.0)], ["500.00 [500.00, 500.00]"]),
        ([(1.234e-7, None, None)], ["1.23e-07"]),
    ],
)
def test_figures_have_the_digits_that_their_intervals_support(figures, cells):
    assert figure_cells(figures) == cells


def written(folder, name):
    for n_step in (1, 2, 3):
        for task in ("a_b", "<c>"):
            fake_group(folder, [-n_step, 0], f"buffer.n_step={n_step}", f"env.id={task}")
    labels = {f"buffer.n_step={n_step}": label for n_step, label in enumerate(LABELS, 1)}
    return compare(folder, labels=labels, table=folder / name)


def test_markdown_renders_labels_and_tasks_as_they_are(tmp_path):
    written(tmp_path, "t.md")
    html = MarkdownIt().enable(["table", "strikethrough"]).render((tmp_path / "t.md").read_text("utf-8"))
    groups, tasks = ElementTree.fromstring(f"<p>{html}</p>").iterfind("table")
    assert [row[0].text for row in groups.iterfind("tbody/tr")] == LABELS
    assert [cell.text for cell in tasks.iterfind("thead/tr/th")] == ["Group", "<c>", "a_b"]


def test_a_name_breaks_between_words_and_then_at_its_own_joints():
    assert wrapped("n=3 buffer.kind=prioritized ChopperCommand", 12).split("\n") == [
        "n=3",
        "buffer.kind=",
        "prioritized",
        "Chopper",
        "Command",
    ]
    assert wrapped("x" * 5, 2) == "xx\nxx\nx"


def test_latex_has_no_command_of_the_users():
    assert escaped(r"\def a_b--c 5% é") == r"\ensuremath{\backslash}def a\_b-{}-c 5\% \'{e}"


def test_a_table_that_no_page_holds_is_split_and_loses_no_cell():
    rows = [[f"task {row}", *(f"cell {row}.{column}." for column in range(20))] for row in range(60)]
    text = as_latex([Table(["Wide."], ["Task", *map(str, range(20))], rows)])
    assert all(text.count(cell) == 1 for row in rows for cell in row[1:])
    assert max(page.count(r"\\") for page in text.split(r"\begin{table*}")) <= 42


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_alone_and_in_a_paper(tmp_path):
    assert "cannot print 中" in written(tmp_path, "t.tex").warnings[-1]
    paper = r"\documentclass[twocolumn]{article}\begin{document}\input{t}\input{t}End\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    for name in ("t.tex", "paper.tex"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout
