"""Open the dashboard in headless Chromium, type the token, and print the Cluster page. Runs inside the cluster.

python look_at_dashboard.py URL TOKEN_FILE SCREENSHOT
"""

import asyncio
import base64
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp

UNFOLD_AND_READ = """
    for (const icon of document.querySelectorAll("tbody td:first-child button"))
        if (!icon.dataset.opened) {
            icon.dataset.opened = true;
            icon.click();
        }
    (document.body.innerText.match(/validation/g) || []).length >= 3 && document.body.innerText
"""


async def until(attempt):
    async with asyncio.timeout(120):
        while not (result := await attempt()):
            await asyncio.sleep(0.5)
    return result


async def look(profile, url, token, screenshot):
    async with aiohttp.ClientSession() as http:

        async def status(**headers):
            async with http.get(f"{url}api/v0/actors", headers=headers) as response:
                return response.status

        async def page():
            ports = Path(profile, "DevToolsActivePort")
            if ports.exists() and (lines := ports.read_text().split()):
                async with http.get(f"http://127.0.0.1:{lines[0]}/json") as response:
                    return next((tab for tab in await response.json() if tab["type"] == "page"), None)

        statuses = [await status(), *[await status(Authorization=f"Bearer {given}") for given in ("wrong", token)]]
        socket, numbers = await http.ws_connect((await until(page))["webSocketDebuggerUrl"]), itertools.count()

        async def call(method, **parameters):
            await socket.send_json({"id": (number := next(numbers)), "method": method, "params": parameters})
            while (answer := await socket.receive_json()).get("id") != number:
                pass
            return answer.get("result", {})

        async def script(text):
            return (await call("Runtime.evaluate", expression=text)).get("result", {}).get("value")

        try:
            await call("Page.navigate", url=f"{url}#/cluster")
            await until(lambda: script("document.querySelector('[role=dialog] input').focus(), true"))
            await call("Input.insertText", text=token)
            await script("[...document.querySelectorAll('[role=dialog] button')].pop().click()")
            await until(lambda: script("!document.querySelector('[role=dialog]')"))
            text = await until(lambda: script(UNFOLD_AND_READ))
        finally:
            Path(screenshot).write_bytes(base64.b64decode((await call("Page.captureScreenshot"))["data"]))
        print(json.dumps({"statuses": statuses, "text": text}))


if __name__ == "__main__":
    url, token_file, screenshot = sys.argv[1:]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        options += ["--window-size=1500,1500", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
        browser = subprocess.Popen(["chromium", *options, "about:blank"], stderr=subprocess.DEVNULL)
        try:
            asyncio.run(look(profile, url, Path(token_file).read_text(), screenshot))
        finally:
            browser.terminate()
            browser.wait()
