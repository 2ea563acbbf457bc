import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { buildPageData } from "../../../src/frontends/page/build.js";
import { htmlOf, savePage } from "../../../src/frontends/page/file.js";
import { calls, callsAll, says } from "../../../src/testing/index.js";
import { hasBrowser, openPage } from "../../support/browser.js";
import { folder } from "../../support/files.js";
import { delegation, harness } from "../../support/harness.js";
import { batchEvents } from "./support.js";

const poll = (read) => expect.poll(read, { timeout: 20_000 });
const rows = (page) => page.locator(".agent .id").allTextContents();
const focused = (page) => page.evaluate(() => document.activeElement.closest(".agent")?.dataset.agent);
const reportOf = async ({ cli }) => (await cli(["runs", "report"])).stdout.trim();

async function smallRun() {
  const rig = await harness(
    {
      lead: [callsAll(delegation("explorer", "Look."), delegation("worker", "Mend.")), says("All done.")],
      explorer: [calls("read_file", { path: "notes" }), says("See gone.ts:3.")],
      worker: [
        calls("read_file", { path: ".env" }),
        calls("submit_report", { status: "failed", conclusion: "I was refused." }),
      ],
    },
    { files: { notes: `a needle (here)${"x".repeat(500)}`, ".env": "A=1" } },
  );
  const { usage } = await rig.run();
  return { path: await reportOf(rig), usage };
}

function batchPage(rowCount, options) {
  const path = join(folder(), "batch.html");
  savePage(path, htmlOf(buildPageData({ run: "batch", live: false, events: () => batchEvents(rowCount, options) })));
  return path;
}

async function openEverything(page) {
  const openMore = () => {
    const closed = document.querySelectorAll("details:not([open])");
    for (const details of closed) details.open = true;
    return new Promise((settle) => setTimeout(() => requestAnimationFrame(() => settle(closed.length))));
  };
  await poll(() => page.evaluate(openMore)).toBe(0);
}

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

  test("it fits a narrow screen, and follows the dark scheme", async () => {
    const { page } = await openPage((await smallRun()).path, { viewport: { width: 340, height: 700 } });
    await openEverything(page);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
    const brightness = () =>
      page.evaluate(() => +getComputedStyle(document.documentElement).backgroundColor.match(/\d+/));
    expect(await brightness()).toBeGreaterThan(200);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await brightness()).toBeLessThan(50);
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

  test("of 1,000 subagents, any can be found, linked to and opened", async () => {
    const path = batchPage(1000, { steps: 5, fails: (row) => row === 900 });
    const { page, mishaps } = await openPage(path);
    expect(await rows(page)).toHaveLength(100);
    expect((await rows(page))[0]).toBe("worker-900");
    await page.getByRole("searchbox").fill("Row 777.");
    await poll(() => rows(page)).toEqual(["worker-777"]);
    await page.evaluate(() => (location.hash = "agent=worker-1000"));
    await page.locator("[data-agent=worker-1000] .observed").getByText("Commands that passed (5)").waitFor();
    expect([(await rows(page)).length, await focused(page), mishaps]).toEqual([1000, "worker-1000", []]);
  });

  test("the address follows the open agent, a zoom keeps it in view, and j goes past the first hundred", async () => {
    const { page, mishaps } = await openPage(batchPage(150));
    await page.locator("[data-agent=worker-100] > summary").focus();
    for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
    await poll(() => page.url()).toMatch(/#agent=worker-102$/);
    for (let zooms = 0; zooms < 12; zooms++) await page.keyboard.press("+");
    const [from, , ms] = (await page.locator(".lane").first().getAttribute("viewBox")).split(" ").map(Number);
    // Each row takes 42 ms.
    expect([from >= 101 * 42, from + ms <= 102 * 42]).toEqual([true, true]);
    await page.reload();
    await page.locator("[data-agent=worker-102] .claims").waitFor();
    await page.keyboard.press("Escape");
    await poll(() => page.url()).toMatch(/html$/);
    await page.getByRole("searchbox").fill("step  ROW 77.");
    await poll(() => rows(page)).toEqual(["worker-77"]);
    expect(mishaps).toEqual([]);
  });

  test("a long transcript opens at its end, and its start is a click away", async () => {
    const { page } = await openPage(batchPage(1, { steps: 300 }), { hash: "#agent=worker-1" });
    await page.getByText("Transcript, 603 steps").click();
    await poll(() =>
      page.locator(".scroller").evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight),
    ).toBeLessThan(2);
    const shown = () =>
      Promise.all(["step 1", "step 300"].map((text) => page.getByText(text, { exact: true }).count()));
    expect(await shown()).toEqual([0, 1]);
    await page.getByRole("button", { name: "Show all 603" }).click();
    expect(await shown()).toEqual([1, 1]);
  });

  test("it says what it left out, and how to get it", async () => {
    const { page } = await openPage(batchPage(2100));
    expect(await page.locator(".banner").innerText()).toMatch(
      /leaves out 100 subagents.*retinue runs show batch --json/,
    );
  });
});
