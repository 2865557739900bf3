"""Using the pages in Chromium, and text that must do no harm there."""

import json

HOSTILE = "<script>window.owned=1</script>'\"><img src=x onerror=window.owned=1>{{7*7}}\n\x1b[2J\u202e" + "W" * 300
AS_TEXT = HOSTILE.replace("\n", r"\n").replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
SETTLED = """new Promise(function check(done) {
    document.body.ariaBusy == "true" ? setTimeout(check, 5, done) : done();
})"""


def cells(browser, section):
    browser.run(SETTLED)
    return browser.run(
        f"Array.from(document.querySelectorAll('{section} tbody tr'), row => Array.from(row.cells, c => c.textContent))"
    )


def overprinted_labels(browser):
    return browser.run("""Array.from(document.querySelectorAll('.axis'), axis => {
        const labels = Array.from(axis.children).filter(label => label.checkVisibility()).map(label => {
            const range = document.createRange();
            range.selectNodeContents(label);
            return range.getBoundingClientRect();
        });
        const touch = labels.some((label, at) => at && label.left < labels[at - 1].right + 4);
        return touch || labels.length < 2 ? [axis.innerText] : [];
    }).flat()""")


def going(browser, script):
    """Runs a script that leads to another page, and waits for that."""
    browser.events.clear()
    browser.run(script)
    while not browser.reported("Page.frameNavigated"):
        browser.call("Browser.getVersion")
    browser.run("document.readyState == 'complete' || new Promise(done => addEventListener('load', done))")


def follow(browser, selector):
    going(browser, f"document.querySelector({json.dumps(selector)}).click()")


def search(browser, words):
    browser.run("document.querySelector('#search input').select()")
    browser.call("Input.insertText", text=words)
    browser.run(SETTLED)


def first_column(browser, section):
    return [row[0] for row in cells(browser, section)]


def is_sound(browser, width, scripts=1):
    """No user's text has become an element, nothing was refused or has failed, and the page fits."""
    assert browser.run("[window.owned, document.images.length, document.scripts.length]") == [None, 0, scripts]
    assert not browser.reported("Log.entryAdded") + browser.reported("Runtime.exceptionThrown")
    assert overprinted_labels(browser) == []
    return browser.run("document.documentElement.scrollWidth") <= width
