import re

from aadhpc.report.pages import PAGES, Pages
from aadhpc.report.usage_page import usage_context
from tests.usage.usage_support import GIB, columns_of, history_of


def page_of(history, folder):
    Pages(folder).write("usage.html", "usage.html", **usage_context(history))
    return (folder / PAGES / "usage.html").read_text()


def test_the_page_draws_every_field_and_keeps_names_as_text(tmp_path):
    kinds = [(12, "<img src=x>", "<script>", 1, GIB, 10, 100), (8, "law", "stata", 64, GIB, 7200, 86_400)]
    page = page_of(history_of(**columns_of(kinds, scatter=0)), tmp_path)
    assert "&lt;img src=x&gt;" in page
    assert "&lt;script&gt;" in page
    assert not re.search(r"<img|<script>|<style>| style=|https?:", page)
    assert page.count('class="median"') == 2 * 2 * 4
    assert "median 2 h" in page
    assert page.count('class="leaf ') == 2


def test_one_job_of_which_only_the_runtime_is_known(tmp_path):
    page = page_of(history_of(runtime=[120]), tmp_path)
    assert "median 2 min" in page
    assert "Dendrogram" not in page
