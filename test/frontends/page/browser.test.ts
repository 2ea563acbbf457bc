import { describe, expect, test } from "vitest";
import { calls, callsAll, says } from "../../../src/testing/index.js";
import { hasBrowser, openPage } from "../../support/browser.js";
import { delegation, harness } from "../../support/harness.js";
import { batchPage, focused, openEverything, poll, reportOf, rows, smallRun } from "./browser-rig.js";

describe.skipIf(!hasBrowser)("in a browser", () => {
  test("failures come first, claims stand beside observations, and search and filters narrow the list", async () => {
    const { path, usage } = await smallRun();
    const { page, mishaps } = await openPage(path);
    expect(await rows(page)).toEqual(["lead", "worker-1", "explorer-1"]);
    expect(await page.locator(".tiles").innerText()).toContain(
      (usage.inputTokens + usage.outputTokens).toLocaleString("en"),
    );
    expect(await page.getByRole("region", { name: "Refusals" }).innerText()).toMatch(/worker-1\s+read_file \.env/);

    await page.getByRole("button", { name: "failed 1" }).click();
    expect(await rows(page)).toEqual(["worker-1"]);
    await page.getByRole("region", { name: "Needs attention" }).getByRole("link", { name: "explorer-1" }).click();
    await poll(() => page.locator(".claims .unsupported").innerText()).toMatch(
      /gone.ts:3\s+Unsupported: this file does not/,
    );
    const [claims, observed] = await page.locator(".pane").evaluateAll((panes) => panes.map((pane) => pane.offsetTop));
    expect(claims).toBe(observed);

    await page.getByRole("searchbox").fill('"NEEDLE ("');
    await poll(() => rows(page)).toEqual(["explorer-1"]);
    await poll(() => page.locator("mark").allTextContents()).toEqual(["needle ("]);
    await page.getByRole("searchbox").fill("nowhere");
    await page.getByText("No agent matches.").waitFor();
    expect(mishaps).toEqual([]);
  });

  test("the keyboard reaches everything", async () => {
    const { page } = await openPage(batchPage(3));
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("j", "j", "ArrowDown", "k", "Enter");
    await page.locator("[data-agent=worker-2] .claims").waitFor();
    await press("Tab", "Enter");
    await page.getByText("step 1").waitFor();
    await press("Escape");
    expect([await focused(page), await page.locator(".agent[open]").count()]).toEqual(["worker-2", 0]);
    await press("+");
    expect(await page.locator(".lane").first().getAttribute("viewBox")).toBe("32 0 63 20");
    await press("/", "r", "-", "3");
    await poll(() => rows(page)).toEqual(["worker-3"]);
    await press("ArrowDown");
    expect(await focused(page)).toBe("worker-3");
  });

  test("markup from a person, a model, a tool, a path or a name stays text", async () => {
    const markup = (source) => `</script></title><!--<script>alert(1)</script><img src=x onerror=alert(2)>${source}`;
    const file = "<img src=x onerror=alert(3)>.txt";
    const name = "<i>model";
    const rig = await harness(
      {
        lead: [calls(...delegation("worker", markup("task"))), says(markup("answer"))],
        worker: [
          callsAll(["read_file", { path: "page" }], ["write_file", { path: file, content: "" }], [markup("tool"), "{"]),
          calls("submit_report", {
            status: "failed",
            conclusion: `\u001b[31m${markup("claim")}`,
            evidence: [{ command: `\u202e${markup("command")}`, note: markup("note") }],
          }),
        ],
      },
      { files: { page: markup("file"), "AGENTS.md": markup("instructions") }, env: { RETINUE_MODEL: name } },
    );
    await rig.run(markup("prompt"));
    const { page, mishaps } = await openPage(await reportOf(rig), { hash: `#agent=${markup("hash")}` });
    await openEverything(page);
    const text = await page.locator("main").textContent();
    const sources = ["prompt", "task", "answer", "tool", "claim", "command", "note", "file", "instructions"];
    for (const expected of [...sources.map(markup), file, name, "\\u{202e}"]) expect(text).toContain(expected);
    expect([await page.locator("script").count(), await page.locator("img").count(), mishaps]).toEqual([2, 0, []]);
  });

  test("its policy stops markup and loading, should a fault ever let them in", async () => {
    const { page } = await openPage(batchPage(1));
    const attempts = await page.evaluate(() =>
      Promise.allSettled([fetch("data:,text"), Promise.resolve().then(() => (document.body.innerHTML = "<b>"))]),
    );
    expect(attempts.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  });
});
