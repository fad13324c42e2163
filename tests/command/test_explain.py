import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support import MATMUL, PACKING, SCHEDULE, run, tirc, write

STEPS = PACKING + SCHEDULE.replace("def schedule(sch):", "")
MARKUP = "</pre><script>document.title='x'</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.attributes = [], "", set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def write_report():
    annotation = f'    sch.annotate("C", "note", "{MARKUP}")\n'
    tirc("explain", write("<b>.tir", MATMUL + STEPS + annotation), "-o", "report.html")
    return Path("report.html")


def test_summary():
    summary = tirc("explain", write("k.tir", MATMUL + STEPS))
    for fact in ["runs in vectors of 4", "B_global: 720 B", "fits in L1", "% of the roof", "instructions"]:
        assert fact in summary


def test_the_page_is_whole_and_keeps_text_as_text():
    page = Page(write_report().read_text())
    assert page.tags.count("svg") == 3
    assert {"ins", "del", "table"} <= set(page.tags)
    assert not {"script", "b"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert MARKUP in page.text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_it():
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--user-data-dir=profile"]
    page = Page(run("chromium", *flags, "--dump-dom", write_report().resolve().as_uri()).stdout)
    assert page.tags.count("svg") == 3
    assert "script" not in page.tags
