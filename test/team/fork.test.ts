import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegatesTo, delegation, harness } from "../support/harness.js";

const isFork = ({ userTexts }) => userTexts.some((text) => text.includes("its fork"));

test("forks start with the lead's request, byte for byte, and keep their own rights", async () => {
  const fork = (task) => delegation("explorer", task, { fork: true });
  const ofLead = [calls("read_file", { path: "a.txt" }), callsAll(fork("One."), fork("Two.")), says("Done.")];
  const tries = callsAll(["write_file", { path: "b.txt", content: "b" }], delegation("worker"));
  const { open, model, root, eventsOf } = await harness(
    { lead: (request) => (!isFork(request) ? ofLead[request.turn] : request.turn === 2 ? tries : says("Seen.")) },
    { files: { "a.txt": "plum" } },
  );
  const run = await open();
  expect((await run.prompt("Go.")).reports).toMatchObject([{ text: "Seen." }, { text: "Seen." }]);
  const forkedAt = model.requests()[1].body;
  const [one, two] = model.requests().filter((request) => isFork(request) && request.turn === 2);
  expect(one.body.tools).toEqual(forkedAt.tools);
  expect(one.body.messages.slice(0, forkedAt.messages.length)).toEqual(forkedAt.messages);
  expect(two.body.messages.slice(0, -1)).toEqual(one.body.messages.slice(0, -1));
  expect(eventsOf("tool_ended", "explorer-1").map(({ error }) => error)).toEqual(["refused", "depth_limit"]);
  expect(existsSync(join(root, "b.txt"))).toBe(false);

  // A follow-up has a new actor, which finds the same conversation in the journal.
  const before = model.requests().findLast(({ userTexts }) => /One\.$/.test(userTexts.at(-1))).body.messages;
  run.send("More.", "explorer-1");
  await expect.poll(() => eventsOf("agent_ended", "explorer-1").length).toBe(2);
  expect(model.requests().at(-1).body.messages.slice(0, before.length)).toEqual(before);
});

const config = {
  models: { cheap: "small", far: "other/big" },
  providers: { other: { base_url: "http://127.0.0.1:9/v1" } },
};
const files = {
  ".claude/agents/blind.md": "---\nname: blind\ndescription: Searches the web.\ntools: WebFetch\n---\nSearch.",
};

test.each([
  ["worker", { fork: true, reads: ["src"] }, /may read less/],
  ["blind", { fork: true }, /may read less/],
  ["worker", { fork: true, model: "far" }, /lead's provider/],
  ["worker", { model: "opus" }, /not a configured model.*cheap/],
])("%s is not started with %j", async (agent, args, why) => {
  const { run, model } = await harness({ lead: delegatesTo(agent, "Go.", args) }, { config, files });
  expect((await run()).reports).toEqual([]);
  expect(model.toolResults("lead")[0]).toMatch(why);
});

test("a delegation chooses among the configured models, which the lead is told", async () => {
  const { run, model } = await harness(
    { lead: delegatesTo("worker", "Go.", { model: "cheap" }), worker: [says("ok")] },
    { config },
  );
  expect((await run()).reports).toMatchObject([{ model: "small" }]);
  expect(model.requests("worker")[0].body.model).toBe("small");
  expect(model.requests("lead")[0].system).toMatch(/Models: .*cheap/);
});
