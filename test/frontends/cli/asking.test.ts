import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../../src/testing/index.js";
import { delegation, gate } from "../../support/harness.js";
import { has } from "../../support/programs.js";
import { conversation } from "../../support/tmux.js";

const write = (path) => calls("write_file", { path, content: "new text\n" });

const asking = (scripts, options) =>
  conversation(scripts, {
    args: ["run", "Go."],
    homeFiles: { ".retinue/config.toml": '[permission]\nedit = "ask"\n' },
    ready: "y: once",
    rows: 60,
    ...options,
  });

const inTerminal = test.skipIf(!has("tmux"));

inTerminal("each request is shown with its diff and takes one answer, and a reason reaches the model", async () => {
  const { term, root, model } = await asking({ lead: [write("a"), write("b"), says("Done.")] });
  await term.shows(/lead asks to use write_file.*\+new text/s);
  await term.send("y");
  await term.shows(/y: once.*y: once/s);
  await term.send("n, not that one");
  await term.shows("[exit 0, modes restored]");
  expect([existsSync(join(root, "a")), existsSync(join(root, "b"))]).toEqual([true, false]);
  expect(model.toolResults("lead")[1]).toContain("The person said no: not that one.");
});

inTerminal("an answer that is not one of the choices is asked for again", async () => {
  const { term, root } = await asking({ lead: [write("a"), says("Done.")] });
  await term.send("ok");
  await term.shows("Answer y");
  await term.send("YES");
  await term.shows("[exit 0");
  expect(existsSync(join(root, "a"))).toBe(true);
});

inTerminal("lines that were typed before a request appeared do not answer it", async () => {
  const held = gate();
  const lead = [() => held.opened.then(() => write("a")), says("Done.")];
  const { term, root } = await asking({ lead }, { ready: "" });
  await term.type("y\ry\ry\r");
  await term.shows("y\ny\ny\n");
  held.open();
  await term.shows("y: once");
  await term.send("n");
  await term.shows("[exit 0");
  expect(existsSync(join(root, "a"))).toBe(false);
});

inTerminal("once input has ended, every request is refused", async () => {
  const { term, model } = await asking({ lead: [write("a"), write("b"), says("Done.")] });
  await term.press("C-d");
  await term.shows("[exit 0");
  expect(model.toolResults("lead")).toEqual(Array(2).fill(expect.stringMatching(/^Refused.*input has ended/)));
});

inTerminal("always settles a sibling's request too", async () => {
  const { term, root } = await asking({
    lead: [callsAll(delegation("worker", "a"), delegation("worker", "b")), says("Done.")],
    worker: [({ task }) => write(`src/${task}`), says("ok")],
  });
  await term.send("a");
  await term.shows("[exit 0");
  expect([existsSync(join(root, "src/a")), existsSync(join(root, "src/b"))]).toEqual([true, true]);
});

inTerminal("Ctrl-C withdraws the request, and a resume asks again", async () => {
  const { term, start, root, model } = await asking({ lead: [write("a"), says("Done.")] });
  await term.press("C-c");
  await term.shows(/withdrawn.*runs resume.*\[exit 130/s);
  const resumed = await start("runs", "resume");
  await resumed.send("y");
  await resumed.shows("[exit 0");
  expect([existsSync(join(root, "a")), model.requestCount()]).toEqual([true, 2]);
});

inTerminal("a question takes a line of text", async () => {
  const { term, model } = await asking(
    { lead: [calls("ask_user", { question: "Which?", options: ["red", "blue"] }), says("Done.")] },
    { ready: "blue" },
  );
  await term.send("green");
  await term.shows("[exit 0");
  expect(model.toolResults("lead")[0]).toContain("green");
});
