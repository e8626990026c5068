import re
from html.parser import HTMLParser
from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure


class Page(HTMLParser):
    """A report, checked as it is read: nothing to run, nothing to fetch, no reference left dangling."""

    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self._texts, self._ids = path.read_text(encoding="utf-8"), [], [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self._texts).split())
        assert not {"script", "iframe", "object", "embed"} & set(self.tags)
        assert not re.search(r"https?:|@import|url\((?!#)", self.source)
        assert len(self._ids) == len(set(self._ids))
        assert set(re.findall(r'(?:url\(|href=")#([^)"]+)', self.source)) <= set(self._ids)
        assert not re.search(r"\b(None|nan|inf|False)\b", self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        for name, value in attrs:
            assert not name.startswith("on")
            if name in ("src", "href", "xlink:href"):
                assert value.startswith(("data:", "#"))
            elif name == "id":
                self._ids.append(value)

    def handle_data(self, data):
        if self.lasttag not in ("style", "text"):
            self._texts.append(data)


def check_labels(figure):
    """Every axis names its unit, and no label is cut off or touches another."""
    renderer, labels = RendererAgg(1, 1, figure.dpi), []
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_visible() and (ticks := axis.get_ticklabels()):
                assert re.search(r"\(.+\)$", axis.get_label_text()), axis.get_label_text()
                assert len({tick.get_text() for tick in ticks}) == len(ticks)
                labels += [axis.label, *ticks]
    boxes = [(label.get_text(), label.get_window_extent(renderer)) for label in labels]
    for text, box in boxes:
        assert figure.bbox.padded(1).count_contains(box.corners()) == 4, text
    for (text, box), (other, other_box) in combinations(boxes, 2):
        assert not box.padded(-0.5).overlaps(other_box), (text, other)


@pytest.fixture
def drawn(monkeypatch):
    """Checks each figure as it is saved, and collects them."""
    figures, save = [], Figure.savefig

    def checked(figure, *arguments, **options):
        save(figure, *arguments, **options)
        check_labels(figure)
        figures.append(figure)

    monkeypatch.setattr(Figure, "savefig", checked)
    return figures


@pytest.fixture
def page(drawn):
    return Page
