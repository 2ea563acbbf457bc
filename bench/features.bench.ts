// Features through the CLI, the library, MCP and ACP, each on a small input and on one ten times as large.
// FEATURES=pattern runs only those whose name matches.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { encodeText } from "../src/base/encoding.js";
import { writeXlsx } from "../src/batch/excel.js";
import { landBatch, runBatch } from "../src/index.js";
import { calls, callsAll, raw, type ScriptedCall, type ScriptedRequest, type Step } from "../src/testing/index.js";
import { DONE, type Times, timeAcp, timeWholeRun } from "./features/ways.js";
import { millisecondsOf } from "./measure.js";
import { type Files, type Rig, sources, times, withRig, writeFiles } from "./rig.js";

const TEXT = `${"A line of a source file, of the kind that a subagent reads.".padEnd(63)}\n`.repeat(64);

/** Each edit is undone by the next, so that a second run finds the files as the first did. */
const editsAndRuns = (rounds: number): Step[] => [
  ({ task }) => calls("read_file", { path: `src/0/${Number.parseInt(task, 10)}.ts` }),
  ...times(2 * rounds, (round): Step[] => {
    const [old_string, new_string] = round % 2 ? ["let", "const"] : ["const", "let"];
    const pathOf = ({ task }: ScriptedRequest): string => `src/0/${Number.parseInt(task, 10)}.ts`;
    return [
      (request) => calls("edit_file", { path: pathOf(request), old_string, new_string }),
      (request) => calls("run_shell_command", { command: `grep ${new_string} ${pathOf(request)} # ${round}` }),
    ];
  }).flat(),
  DONE,
];

/** The reply says its turn, since a compacted conversation no longer shows how many there have been. */
const readsFor =
  (turns: number): Step =>
  ({ body }) => {
    const last = body.messages.findLast(({ role }: { role: string }) => role === "assistant");
    const turn = Number(last?.content ?? 0) + 1;
    return turn > turns ? DONE : calls("read_file", { path: `${turn % 50}.txt` }, { text: `${turn}` });
  };

const writesOwnFile: Step[] = [({ task }) => calls("write_file", { path: `new/${task}.txt`, content: TEXT }), DONE];

const takeBack = ({ cwd, git }: Rig, count: number): void => {
  assert.equal(git("ls-files", "--others", "new").split("\n").length - 1, count);
  rmSync(join(cwd, "new"), { recursive: true });
};

const timeLanding = (count: number, files: number): Promise<Times> =>
  timeWholeRun({
    files: sources(files),
    team: ["worker", count, { worktree: true, check: "test -d new" }],
    script: writesOwnFile,
    last: ["apply_agent_changes", { ids: times(count, (index) => `worker-${index + 1}`), check: "test -d new" }],
    after: (rig) => takeBack(rig, count),
  });

function timeUndo(count: number): Promise<Times> {
  const lead = [calls("run_shell_command", { command: "sed -i s/const/let/ src/*/*.ts" }), DONE];
  return withRig(sources(count), { lead }, async ({ cli, library, git }) => {
    const timed = async (undo: () => Promise<unknown>): Promise<number> => {
      assert.equal(git("diff", "--name-only").split("\n").length - 1, count);
      const ms = await millisecondsOf(undo);
      assert.equal(git("status", "--short"), "");
      return ms;
    };
    await cli("run", "Go.");
    return {
      cli: await timed(() => cli("runs", "undo", "--yes")),
      library: await library(async (supervisor) => {
        const run = await supervisor.open();
        await run.prompt("Go.");
        return timed(() => run.undo());
      }),
    };
  });
}

async function timeWorkbook(count: number): Promise<Times> {
  const rows = [["path", "size", "changed"], ...times(count, (index) => [`src/${index}.ts`, index, new Date()])];
  const files: Files = [["rows.xlsx", await writeXlsx({ sheets: [{ name: "Files", rows }] })]];
  const spec = { file: "rows.xlsx", task: "Review {path}" };
  const lead = [calls("run_batch", { ...spec, agent_name: "explorer", out: "acp.xlsx" }), DONE];
  return withRig(files, { lead, explorer: DONE }, async (rig) => {
    const times = {
      cli: await millisecondsOf(() =>
        rig.cli("batch", spec.file, "--agent=explorer", `--task=${spec.task}`, "--out=cli.xlsx"),
      ),
      library: await millisecondsOf(() =>
        rig.library((supervisor) => runBatch(supervisor, { ...spec, agent: "explorer", out: "library.xlsx" })),
      ),
      acp: await timeAcp(rig),
    };
    assert.equal(rig.model.requestCount("explorer"), 3 * count);
    return times;
  });
}

function timePatches(count: number): Promise<Times> {
  const files: Files = [...sources(1000), ["rows.csv", `n\n${times(count, String).join("\n")}\n`]];
  return withRig(files, { apart: writesOwnFile }, async (rig) => {
    const agent = "---\nname: apart\ndescription: Works apart.\nisolation: worktree\n---\nWork.";
    writeFiles(rig.home, [[".retinue/agents/apart.md", agent]]);
    await rig.cli("batch", "rows.csv", "--agent=apart", "--task={n}", "--out=out.jsonl");
    const timed = async (land: () => Promise<unknown>): Promise<number> => {
      const ms = await millisecondsOf(land);
      takeBack(rig, count);
      return ms;
    };
    return { cli: await timed(() => rig.cli("runs", "land")), library: await timed(() => rig.library(landBatch)) };
  });
}

const HOOKS = ["PreToolUse", "PostToolUse"].map((event) => `[[hooks.${event}]]\ncommand = "cat >/dev/null"\n`).join("");

const FEATURES: [large: number, name: string, time: (size: number) => Promise<Times>][] = [
  [
    500,
    "agent files",
    (count) =>
      timeWholeRun({
        files: times(count, (index) => [
          `.claude/agents/agent-${index}.md`,
          `---\nname: agent-${index}\ndescription: Reviews part ${index} of the code.\ntools: Read, Grep\n---\n${TEXT}`,
        ]),
        team: ["agent-7", 1],
        script: DONE,
      }),
  ],
  [
    50_000,
    "files in the repository; 6 subagents find, edit and run",
    (count) =>
      timeWholeRun({
        files: sources(count),
        team: ["worker", 6],
        script: [
          callsAll(["glob", { pattern: "**/7.ts" }], ["search_file_content", { pattern: "= 77;" }]),
          ...editsAndRuns(1),
        ],
      }),
  ],
  [
    5000,
    "tokens streamed one by one, to each of 6 subagents",
    (count) =>
      timeWholeRun({
        team: ["explorer", 6],
        // Written without pauses, so that the time is the reader's and not the script's.
        script: raw([
          ...times(count, () => ({ choices: [{ index: 0, delta: { content: "word " } }] })),
          { choices: [{ index: 0, delta: {}, finish_reason: "stop" }] },
          "data: [DONE]\n\n",
        ]),
      }),
  ],
  [
    500,
    "turns in one conversation",
    (turns) => timeWholeRun({ files: times(50, (index) => [`${index}.txt`, TEXT]), script: readsFor(turns) }),
  ],
  [
    10,
    "MB in a tool's result, from a file and from a command",
    (megabytes) =>
      timeWholeRun({
        files: [["big.log", TEXT.repeat(256 * megabytes)]],
        script: [
          calls("read_file", { path: "big.log" }),
          calls("search_file_content", { pattern: "subagent" }),
          calls("run_shell_command", { command: "cat big.log" }),
          DONE,
        ],
      }),
  ],
  [
    30,
    "subagents that each make 4 edits and run 4 commands",
    (count) => timeWholeRun({ files: sources(100), team: ["worker", count], script: editsAndRuns(2) }),
  ],
  [10, "worktrees that are checked and land, among 100 files", (count) => timeLanding(count, 100)],
  [5000, "files, among which 2 worktrees are checked and land", (files) => timeLanding(2, files)],
  [5000, "changed files to undo", timeUndo],
  [
    20,
    "subagents that each start a server as a job, and stop it",
    (count) =>
      timeWholeRun({
        team: ["worker", count],
        script: [
          calls("run_shell_command", { command: `node -e 'net.createServer().listen(3000)'`, background: true }),
          ({ results }) => calls("shell_job", { id: /job-\d+/.exec(results[0]?.text ?? "")?.[0], stop: true }),
          DONE,
        ],
      }),
  ],
  [
    50,
    "calls, each with hooks before and after",
    (turns) =>
      timeWholeRun({
        files: times(50, (index) => [`${index}.txt`, TEXT]),
        homeFiles: [[".retinue/config.toml", HOOKS]],
        script: readsFor(turns),
      }),
  ],
  [
    100,
    "forks of a conversation that has read 20 files",
    (count) =>
      timeWholeRun({
        files: times(20, (index) => [`${index}.txt`, TEXT]),
        team: ["explorer", count],
        lead: [
          callsAll(...times(20, (index): ScriptedCall => ["read_file", { path: `${index}.txt` }])),
          callsAll(
            ...times(
              count,
              (task): ScriptedCall => ["delegate_to_agent", { agent_name: "explorer", task: `${task}`, fork: true }],
            ),
          ),
          DONE,
        ],
        script: DONE,
      }),
  ],
  [
    200,
    "folders with instructions of their own, each read in",
    (count) =>
      timeWholeRun({
        files: times(
          count,
          (index): Files => [
            [`${index}/AGENTS.md`, `Part ${index} has its own rule.\n`],
            [`${index}/a.txt`, "Text.\n"],
          ],
        ).flatMap((files) => [...files]),
        script: [...times(count, (index) => calls("read_file", { path: `${index}/a.txt` })), DONE],
      }),
  ],
  [
    200,
    "secret files, masked for 5 commands",
    (count) =>
      timeWholeRun({
        files: times(count, (index) => [
          `${index}/.env`,
          `PORT=${index}\nAPI_TOKEN=made-up-for-part-${index}-0123456789\n`,
        ]),
        script: [...times(5, (index) => calls("run_shell_command", { command: `ls -a ${index}` })), DONE],
      }),
  ],
  [
    2000,
    "KB of GBK text, read, searched and edited twice",
    (kilobytes) => {
      const file = { path: "old.txt", encoding: "gbk" };
      const text = `第一行\n${"这是一行用旧编码保存的文字，每行有六十四个字节，供子代理读取。\r\n".repeat(16 * kilobytes)}`;
      return timeWholeRun({
        files: [[file.path, encodeText(text, { encoding: "gbk", bom: false })]],
        script: [
          calls("read_file", file),
          calls("search_file_content", { pattern: "第一行", encoding: "gbk" }),
          calls("edit_file", { ...file, old_string: "第一行", new_string: "首行" }),
          calls("edit_file", { ...file, old_string: "首行", new_string: "第一行" }),
          DONE,
        ],
      });
    },
  ],
  [1000, "rows of a batch, from .xlsx to .xlsx", timeWorkbook],
  [30, "patches of a batch that land, among 1,000 files", timePatches],
];

const COLUMNS = { cli: "CLI", library: "Library", mcp: "MCP", acp: "ACP" };
const sayRow = (cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

// Uncounted, so that the library has loaded its code.
await timeWholeRun({ team: ["worker", 1], files: sources(1), script: editsAndRuns(1) });
sayRow(["Seconds", ...Object.values(COLUMNS)]);
sayRow(times(5, () => "---"));
for (const [size, name, time] of FEATURES) {
  if (!name.match(process.env.FEATURES ?? "")) continue;
  const [small, large] = [await time(size / 10), await time(size)];
  const cells = (Object.keys(COLUMNS) as (keyof Times)[]).map(
    (way) =>
      [small[way], large[way]].flatMap((ms) => (ms === undefined ? [] : (ms / 1000).toFixed(2))).join(" → ") || "–",
  );
  sayRow([`${(size / 10).toLocaleString("en")} → ${size.toLocaleString("en")} ${name}`, ...cells]);
}
