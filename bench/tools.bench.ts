// The file tools by themselves, with the default policy and without the broker.
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import type { Config } from "../src/config/settings.js";
import { policyOf } from "../src/policy/policy.js";
import { builtInTools } from "../src/tools/built-in.js";
import type { Caller, Tool, ToolContext } from "../src/tools/tool.js";
import { Workspace } from "../src/workspace/workspace.js";
import { figure, measure } from "./measure.js";
import { scratchFolder } from "./scratch.js";

const FEW_RUNS = { time: 0, iterations: 3, warmup: false };

const home = scratchFolder();
const root = join(home, "project");
const place = { root, cwd: root, home, retinueHome: join(home, ".retinue") };
const caller: Caller = {
  id: "lead",
  name: "bench",
  owner: { run: "bench", agent: "lead" },
  scope: { ...place, policy: policyOf([], place), sandbox: "workspace-write", offline: false },
  workspace: new Workspace(root, place.retinueHome),
  config: { tools: { max_result_bytes: 32_768 } } as Config,
  env: {},
  remainingMs: () => Number.POSITIVE_INFINITY,
  transcript: () => [],
  note: () => {},
};
const { signal } = new AbortController();

async function call(name: string, args: object): Promise<void> {
  const tool = builtInTools.find((each) => each.name === name) as Tool;
  const access = await tool.access(args, caller);
  const verdicts = access.map((each) => ({ ...each, ...caller.scope.policy.decide(each.key, each.subject) }));
  await tool.run(args, { caller, signal, verdicts, observe() {} } as unknown as ToolContext);
}

function fill(folder: string, count: number): void {
  for (let index = 0; index < count; index++) {
    const parent = join(root, folder, `${Math.floor(index / 100)}`);
    if (index % 100 === 0) mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${index}.ts`), `export const value = ${index};\n`);
  }
}

try {
  mkdirSync(root);
  const line = `${"x".repeat(63)}\n`;
  writeFileSync(join(root, "small.txt"), `step 0\n${line.repeat(64)}`);
  let step = 0;
  const small = await measure({
    "readFileSync, 4 KB": () => readFileSync(join(root, "small.txt"), "utf8"),
    "read_file, 4 KB": async () => call("read_file", { path: "small.txt" }),
    "edit_file, 4 KB": async () =>
      call("edit_file", { path: "small.txt", old_string: `step ${step}`, new_string: `step ${++step}` }),
  });
  figure("read_file against readFileSync", small["read_file, 4 KB"] / small["readFileSync, 4 KB"]);

  fill("few", 5000);
  fill("many", 50_000);
  const megabyte = Buffer.alloc(1024 * 1024, line);
  for (let count = 0; count < 128; count++) appendFileSync(join(root, "huge.log"), megabyte);
  await call("glob", { pattern: "*.py", path: "few" });
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const large = await measure(
    {
      "glob, no match in 5,000": async () => call("glob", { pattern: "*.py", path: "few" }),
      "glob, no match in 50,000": async () => call("glob", { pattern: "*.py", path: "many" }),
      "glob, first page of 50,000": async () => call("glob", { pattern: "*.ts", path: "many" }),
      "glob, last page of 50,000": async () => call("glob", { pattern: "*.ts", path: "many", offset: 49_900 }),
      "search, one hit in 50,000": async () => call("search_file_content", { pattern: "= 49999;", path: "many" }),
      "read_file, end of 128 MB": async () => call("read_file", { path: "huge.log", offset: 2_097_000 }),
    },
    FEW_RUNS,
  );
  figure("glob, ten times the files", large["glob, no match in 50,000"] / large["glob, no match in 5,000"], 12);
  figure("longest event loop stall, ms", delay.max / 1e6);
} finally {
  caller.workspace.close();
}
