import { relative } from "node:path";
import { expect, test } from "vitest";
import { guardScriptLayers } from "../../src/config/guard-scripts.js";
import { calls, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { has } from "../support/programs.js";
import { on, shell, withHooks } from "./support.js";

test.each([
  [{ PreToolUse: [on("Bash", '"$CLAUDE_PROJECT_DIR"/tools/guard.sh')] }, ["tools/guard.sh"]],
  [
    { PreToolUse: [on("Bash", "cat | A=1 uv run -q 'my guard.py' && sh tools/guard.sh")] },
    ["my guard.py", "tools/guard.sh"],
  ],
  [{ PreToolUse: [on("Bash", "python3", { args: ["my guard.py"] })] }, ["my guard.py"]],
  [{ beforeShellExecution: [{ command: "./tools/guard.sh" }] }, ["tools/guard.sh"]],
  [{ preToolUse: [{ bash: "bash ${GEMINI_PROJECT_DIR}/tools/guard.sh lock.json" }] }, ["tools/guard.sh"]],
  [{ PreToolUse: [on("Edit", "grep -q lock.json && exit 2; echo 'a; lock.json'")] }, []],
  [
    {
      PreToolUse: [
        on("Edit", `/bin/true; tools/gone.sh; uv run --project tools/; lock.json/x; ${"x".repeat(5000)}.sh`),
        null,
        7,
      ],
    },
    [],
  ],
  ...[
    'sh "$(git rev-parse --show-toplevel)/tools/guard.sh"',
    "$(git rev-parse --show-toplevel)/tools/guard.sh",
    '"${CLAUDE_PROJECT_DIR:-.}"/tools/guard.sh',
    "~/tools/guard.sh",
    "timeout 5s bash -euo pipefail tools/guard.sh lock.json",
    "uv run --project tools/ --with rich tools/guard.sh",
    "pnpm exec tsx tools/guard.sh",
    "bash -lc 'grep -q x lock.json || sh tools/guard.sh'",
  ].map((line) => [{ PreToolUse: [on("Bash", line)] }, ["tools/guard.sh"]]),
  [{ PostToolUse: [on("Edit", "tools/guard.sh")] }, []],
])("the guards' scripts are found, case %#", (hooks, expected) => {
  const root = folder({ "tools/guard.sh": "", "my guard.py": "", "lock.json": "" });
  const layers = guardScriptLayers([{ path: "settings.json", hooks, trusted: true }], { root, cwd: root, home: root });
  expect(layers.flatMap(({ rules }) => rules.map(({ pattern }) => relative(root, pattern)))).toEqual(expected);
});

test.skipIf(!has("bwrap")).each([false, true])("an agent cannot rewrite a guard (worktree: %s)", async (worktree) => {
  const guard = "if grep -q forbidden; then echo No >&2; exit 2; fi\n";
  const worker = [
    calls("edit_file", { path: "tools/guard.sh", old_string: "exit 2", new_string: "exit 0" }),
    calls(...shell("for name in guard other; do echo true | dd of=tools/$name.sh; done")),
    calls(...shell("mv tools old")),
    calls(...shell("touch forbidden")),
    says("Done."),
  ];
  const hooks = { PreToolUse: [on("Bash", "sh tools/guard.sh")] };
  const { delegate, model } = await withHooks({ worker }, hooks, { files: { "tools/guard.sh": guard } });
  const { observed } = await delegate({ agent: "worker", worktree });
  expect(model.toolResults("worker")).toEqual([
    expect.stringMatching(/^Refused: .*to guard tool calls/),
    expect.stringContaining("Read-only file system"),
    expect.stringMatching(/busy|^Refused/),
    expect.stringMatching(/^Refused: .*blocked this: No/),
  ]);
  expect(observed.filesChanged).toEqual(["tools/other.sh"]);
});
