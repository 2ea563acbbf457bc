import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { heardBy, printing, shell, withFiles } from "./support.js";

const hooksFile = (hooks, more = {}) => ({ ".github/hooks/a.json": JSON.stringify({ version: 1, hooks, ...more }) });
const resultsOf = ({ eventsOf }) => eventsOf("tool_ended").flatMap(({ tool, text }) => (tool === "hook" ? [] : text));

const GUARD = `input=$(cat)
[ "$(jq -r .toolName <<<"$input")" = bash ] || exit 0
jq -r .toolArgs <<<"$input" | jq -r .command | grep -q "$WORD" || exit 0
${printing({ permissionDecision: "deny", permissionDecisionReason: "Not here." })}`;

test("a guard in Copilot's words gets its fields, folder and variables", async () => {
  const guard = { type: "command", bash: "bash guard.sh", powershell: "x", cwd: "tools", env: { WORD: "deploy" } };
  const rig = await withFiles(
    { lead: [callsAll(shell("echo deploy"), shell("echo fine")), says("Done.")] },
    { ...hooksFile({ preToolUse: [guard] }), "tools/guard.sh": GUARD },
  );
  await rig.run();
  expect(resultsOf(rig)).toEqual([expect.stringMatching(/blocked this: Not here\./), expect.stringMatching(/^fine/)]);
});

test("its hooks match by either name, rewrite arguments, hear results and hold an agent back", async () => {
  const hooks = {
    preToolUse: [{ matcher: "create", bash: printing({ modifiedArgs: { path: "b", file_text: "theirs" } }) }],
    PostToolUse: [{ matcher: "Write", command: "jq -c '[.tool_name, .tool_input.path, .tool_result]' > heard" }],
    agentStop: [{ bash: `[ -e once ] || { touch once; ${printing({ decision: "block", reason: "Test it." })}; }` }],
  };
  const rig = await withFiles(
    { lead: [calls("write_file", { path: "a", content: "ours" }), says("Done."), says("Tested.")] },
    hooksFile(hooks),
  );
  await rig.run();
  expect([rig.read("a"), rig.read("b")]).toEqual([undefined, "theirs"]);
  expect(JSON.parse(rig.read("heard"))).toEqual([
    "Write",
    `${rig.root}/b`,
    { result_type: "success", text_result_for_llm: "Created b." },
  ]);
  expect(heardBy(rig.model, "lead")).toContain("Test it.");
});

test.each([
  ["untrusted", { bash: "true" }, { trusted: false }, {}, /needs a person's approval/],
  ["only for Windows", { powershell: "x" }, {}, {}, /needs a person's approval/],
  ["failing", { bash: "exit 1" }, {}, {}, /blocked this/],
  ["turned off", { bash: "exit 1" }, {}, { disableAllHooks: true }, /^Created/],
])("a guard that is %s", async (_, guard, options, more, outcome) => {
  const rig = await withFiles(
    { lead: [calls("write_file", { path: "a", content: "" }), says("Done.")] },
    hooksFile({ preToolUse: [guard] }, more),
    options,
  );
  await rig.run();
  expect(resultsOf(rig)[0]).toMatch(outcome);
});

test("what a hook says about a patch's file reaches the model", async () => {
  const rig = await withFiles(
    { lead: [calls("apply_patch", "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"), says("Done.")] },
    hooksFile({ postToolUse: [{ bash: printing({ additionalContext: "Lint failed." }) }] }),
  );
  await rig.run();
  expect(resultsOf(rig).at(-1)).toBe("Success. Updated the following files:\nA a\n[A hook says: Lint failed.]");
});
