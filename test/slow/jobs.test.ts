import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test, vi } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { background, job, shell } from "../jobs/support.js";
import { processesWith } from "../sandbox/rig.js";
import { gate, harness } from "../support/harness.js";

test("three workers at once each start Vite, edit, fetch the change, read the log and stop it, unasked", async () => {
  const vite = realpathSync("node_modules/vite/bin/vite.js");
  const files = {
    "package.json": JSON.stringify({ type: "module", scripts: { dev: `node ${vite} --port 3000 --strictPort` } }),
    ".gitignore": "node_modules\n.vite\n",
    "index.html": '<script type="module" src="/main.ts"></script>',
    "main.ts": 'const word: string = "original";\ndocument.title = word;\n',
  };
  const allServe = gate();
  let serving = 0;
  const ids = new Map();
  const own =
    (more) =>
    ({ task }) =>
      job({ id: ids.get(task), ...more });
  const worker = [
    background("npm run dev"),
    ({ task, results }) => {
      ids.set(task, /job-\d/.exec(results.at(-1).text)[0]);
      return job({
        id: ids.get(task),
        until: "ready in",
        wait_seconds: results.at(-1).text.includes("ready in") ? 0.1 : 90,
      });
    },
    shell("curl -s localhost:3000/main.ts"),
    async ({ task }) => {
      if (++serving === 3) allServe.open();
      await allServe.opened;
      return calls("edit_file", { path: "main.ts", old_string: "original", new_string: /word-\d/.exec(task)[0] });
    },
    own({ until: "page reload" }),
    shell("curl -s localhost:3000/main.ts"),
    own({ stop: true }),
    says("Done."),
  ];
  // The sandbox shows what lies on the PATH.
  const env = { PATH: `${process.env.PATH}:${dirname(dirname(dirname(vite)))}` };
  const { open, eventsOf } = await harness({ worker }, { files, env });
  const run = await open();
  const words = ["word-1", "word-2", "word-3"];
  const reports = await Promise.all(words.map((task) => run.delegate({ agent: "worker", task, worktree: true })));
  for (const { id, task, outcome } of reports) {
    const texts = eventsOf("tool_ended", id).map(({ text }) => text);
    expect(outcome, texts.join("\n")).toBe("completed");
    expect(texts[2]).toContain('const word = "original"');
    expect(texts[4]).toMatch(/page reload main\.ts/);
    expect(texts[5]).toContain(`const word = "${task}"`);
    expect(texts[6]).toContain("Stopped");
  }
  expect(eventsOf("request_opened")).toEqual([]);
  expect(processesWith(`${vite}\0--port`)).toEqual([]);
}, 180_000);

test("a job that prints without end is held back from its start, and takes no disk and little memory", async () => {
  const [answered, enough] = [gate(), gate()];
  const readLater = async () => {
    answered.open();
    await enough.opened;
    return job();
  };
  const { start, home, model } = await harness({
    lead: [background("yes 'a line of output'"), readLater, says("Done.")],
  });
  const startedAt = performance.now();
  const { child, done } = start(["run", "Go."]);
  const figure = (file, name) =>
    Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(`/proc/${child.pid}/${file}`, "utf8"))[1]);
  const readMb = () => figure("io", "rchar") / 2 ** 20;
  async function readMore(mb) {
    const goal = readMb() + mb;
    await vi.waitUntil(() => readMb() > goal, { timeout: 150_000, interval: 200 });
  }
  await answered.opened;
  // The stated limit, with room for what the process reads to start. A slower machine only reads less.
  expect(readMb()).toBeLessThan(40 + (25 * (performance.now() - startedAt)) / 1000);
  await readMore(80);
  const before = figure("status", "VmRSS");
  await readMore(320);
  expect(figure("status", "VmRSS") - before).toBeLessThan(64 * 1024);
  enough.open();
  expect((await done).code).toBe(0);
  expect(model.toolResults("lead")[1]).toMatch(/^\[… \d+ characters left out\]\na line of output\n/);
  expect(
    Number.parseInt(execFileSync("du", ["-sk", `${home}/.retinue/workspaces`], { encoding: "utf8" }), 10),
  ).toBeLessThan(1024);
}, 180_000);
