import fc from "fast-check";
import { expect, test } from "vitest";
import { readBlock } from "../../src/hooks/read.js";
import { on, withHooks } from "./support.js";

const read = (hooks, trusted = true) =>
  readBlock({ tool: "claude", path: "settings.json", scope: "project", hooks, trusted });
const guardsOf = (hooks, tool) =>
  read(hooks).hooks.filter((hook) => hook.event === "PreToolUse" && hook.matches([tool]));

test.each([
  { preToolUse: [on("bash", "check")] },
  { pre_tool_use: on(" Edit, Bash ", "check\r\n") },
  { PreToolUse: [{ Matcher: "^Ba", Hooks: { Type: "Command", Command: "check" } }] },
  { PreToolUse: [{ matcher: ["Edit", "Bash"], command: "check" }] },
])("%j is the same guard", (hooks) => {
  expect(guardsOf(hooks, "Bash")).toMatchObject([{ action: { kind: "command", command: "check" } }]);
  expect([guardsOf(hooks, "Read"), read(hooks).problems]).toEqual([[], []]);
});

test.each([
  { PreToolUsee: [on("Bash", "check")] },
  { PreToolUse: [on("Bash(", "check")] },
  { PreToolUse: [on("Bash", undefined, { type: "prompt" })] },
  { PreToolUse: [on("Bash", 7)] },
  [on("Bash", "check")],
])("%j cannot be run, so the call asks", (hooks) => {
  expect([guardsOf(hooks, "Bash"), read(hooks).problems.length]).toMatchObject([[{ action: { kind: "held" } }], 1]);
});

test("whatever a file holds, reading it never throws, and nothing untrusted can run", () => {
  const handler = fc.dictionary(
    fc.constantFrom("matcher", "hooks", "type", "command", "args", "run"),
    fc.jsonValue({ maxDepth: 2 }),
  );
  const hooks = fc.dictionary(fc.constantFrom("PreToolUse", "Stop", "x"), fc.oneof(fc.jsonValue(), fc.array(handler)));
  const holds = (given) => read(given, false).hooks.every(({ action }) => action.kind === "held");
  fc.assert(fc.property(hooks, holds), { seed: 1, numRuns: 60 });
});

test("status names a hook that is not run, with its line", async () => {
  const { supervisor } = await withHooks({}, { FileChanged: [on("*", "true")] });
  expect((await (await supervisor.project()).status()).entries).toContainEqual(
    expect.objectContaining({
      kind: "hook",
      name: "FileChanged",
      line: 3,
      notLoaded: expect.stringContaining("not run"),
    }),
  );
});
