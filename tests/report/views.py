"""Visit and check the report's views. A `page` of either browser needs only the method `evaluate`."""

import re

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 740}
# A number of 1 with a plural, or any other with a singular.
NOUNS = "reviewer|review|item|row|sentence|topic|change|key point|wording|statement|recent complaint"
WRONG_PLURAL = re.compile(rf"(?<![\d,.–])1 (?:{NOUNS})s\b|(?<![\d,.])(?:[02-9]|[\d,]{{2,}}) (?:{NOUNS})\b(?!')")


def navigate_to(page, fragment):
    """Change the URL's `fragment`, and wait until the view has been replaced."""
    page.evaluate(
        """async (fragment) => {
            if (location.hash === fragment) return;
            const rendered = new Promise((resolve) =>
                new MutationObserver(resolve).observe(document.querySelector("main"), { childList: true }));
            location.hash = fragment;
            await rendered;
        }""",
        fragment,
    )


def crawl_views(page, max_links_per_kind):
    """Follow the links from view to view, and yield each URL fragment while its view is shown."""
    pending = ["#/attention"]
    visited = set(pending)
    while pending:
        navigate_to(page, fragment := pending.pop())
        yield fragment
        for link in page.evaluate("() => [...document.links].map((link) => link.hash)"):
            kind = link.partition("?")[0]
            if link not in visited and sum(other.partition("?")[0] == kind for other in visited) < max_links_per_kind:
                visited.add(link)
                pending.append(link)


def assert_view_is_readable(page, fragment):
    view = page.evaluate(
        """() => ({
            text: document.querySelector("main").innerText,
            viewportWidth: innerWidth,
            width: document.documentElement.scrollWidth,
            clippedCells: [...document.querySelectorAll("td")].filter(
                (cell) => cell.scrollWidth > cell.clientWidth + 1 || cell.getBoundingClientRect().right > innerWidth
            ).length,
            isEmpty: !document.querySelector("main .card"),
        })"""
    )
    assert view["width"] <= view["viewportWidth"], fragment
    assert not view["clippedCells"], fragment
    assert not re.search(r"No page for|\b(?:undefined|null|NaN)\b", view["text"]), (fragment, view["text"])
    assert not WRONG_PLURAL.findall(view["text"]), fragment
    return view
