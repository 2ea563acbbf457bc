// What the shared state adds to each command and each tool result, in a small, a usual and a large repository.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { policyOf } from "../src/policy/policy.js";
import { Workspace } from "../src/workspace/workspace.js";
import { figure, measure, millisecondsOf } from "./measure.js";
import { removeScratch, scratchFolder } from "./scratch.js";

const FILES_A_FOLDER = 10;
const RESULT = "export const total = items.reduce((sum, item) => sum + item.price, 0);\n".repeat(60);

function fill(top: string, files: number): void {
  for (let index = 0; index < files; index++) {
    const group = Math.floor(index / FILES_A_FOLDER);
    const folder = join(top, `part-${Math.floor(group / 20)}`, `group-${group}`);
    if (index % FILES_A_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${index}.${index % 25 === 0 ? "json" : "ts"}`), `// ${index % 100}\n`);
  }
}

for (const [sources, packages] of [
  [50, 0],
  [2500, 0],
  [10_000, 40_000],
] as const) {
  const home = scratchFolder();
  const root = join(home, "project");
  try {
    fill(join(root, "src"), sources);
    fill(join(root, "node_modules"), packages);
    writeFileSync(join(root, ".gitignore"), "node_modules/\n.env\n");
    writeFileSync(join(root, ".env"), "DB_PASS=plum42\nAPI_KEY=sk-0a1b2c3d4e5f\nPORT=3000\n");
    // Files as new as the index are not trusted to be unchanged, by git or by Retinue.
    await setTimeout(2100);
    for (const args of [["init"], ["add", "--all"]]) execFileSync("git", args, { cwd: root, stdio: "ignore" });

    const place = { root, cwd: root, home, retinueHome: join(home, ".retinue") };
    const scope = { ...place, policy: policyOf([], place), sandbox: "workspace-write", offline: false } as const;
    const who = { owner: { run: "run", agent: "lead" }, scope };
    const env = {};
    const workspace = new Workspace(root, join(place.retinueHome, "state"), process.env);
    const cases = {
      "redaction of 4 KB": () => workspace.secrets.redact(RESULT, who, env),
      "search for masks": () => workspace.deniedPaths(scope),
      "record of a command": () => workspace.changes.during(who, [root], async () => {}),
      "record of 16 at once": () =>
        Promise.all(Array.from({ length: 16 }, () => workspace.changes.during(who, [root], async () => {}))),
    };
    console.log(`\n${sources} source files and ${packages} in node_modules`);
    for (const [name, work] of Object.entries(cases)) figure(`first ${name}, ms`, await millisecondsOf(work));
    await measure(cases, { time: 300, iterations: 8, warmupIterations: 2 });
    workspace.close();
  } finally {
    removeScratch(home);
  }
}
