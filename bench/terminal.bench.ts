// The conversation view in a real terminal. tmux's control mode reports each write as it happens.
import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { callsAll, says, scriptedServer } from "../src/testing/index.js";
import { figure, median, percentile } from "./measure.js";
import { scratchFolder } from "./scratch.js";

const STARTS = 15;
const SUBAGENTS = 32;
const KEYS = 150;
const RUNS = 5000;

const tasks = Array.from({ length: SUBAGENTS }, (_, index) => ({ agent_name: "explorer", task: `Part ${index}` }));
const model = await scriptedServer(
  {
    lead: ({ task }) =>
      task === "Hello"
        ? says("Greetings")
        : callsAll(...tasks.map((task): [string, object] => ["delegate_to_agent", task])),
    // 50 tokens a second each.
    explorer: says("word ".repeat(10_000), { tokenDelayMs: 20 }),
  },
  { record: false },
);
const scratch = scratchFolder();
execFileSync("git", ["init", "--quiet"], { cwd: scratch });
const env = {
  PATH: process.env.PATH,
  LANG: "C.UTF-8",
  HOME: join(scratch, "home"),
  OPENAI_BASE_URL: model.url,
  RETINUE_MODEL: "scripted",
};
const server = ["-u", "-f", "/dev/null", "-S", join(scratch, "socket")];
const tmux = spawn("tmux", [...server, "-C", "new-session", "cat"], { cwd: scratch, env });
let onOutput = (_line: string): void => {};
createInterface(tmux.stdout).on("line", (line) => line.startsWith("%output") && onOutput(line));
const tell = (command: string): void => void tmux.stdin.write(`${command}\n`);

/** Milliseconds from a tmux command until the terminal is sent `wanted`. */
function timeTo(wanted: string, command: string): Promise<number> {
  const start = performance.now();
  tell(command);
  return new Promise((settle, fail) => {
    const timer = setTimeout(() => fail(new Error(`The terminal never showed "${wanted}".`)), 60_000);
    // One write may be reported in several pieces.
    let sent = "";
    onOutput = (line) => {
      sent = sent.slice(-wanted.length) + line.replace(/^%output \S+ /, "");
      if (!sent.includes(wanted)) return;
      clearTimeout(timer);
      settle(performance.now() - start);
    };
  });
}

/** Starts Node through a shell, which says when it has ended. */
const launch = (...words: string[]): string =>
  `respawn-pane -k sh -c '"$0" "$@"; echo ended; exec cat' '${[process.execPath, ...words].join("' '")}'`;
const cli = resolve("dist/cli.js");

try {
  tell("refresh-client -C 120x40");
  const [bare, ready]: [number[], number[]] = [[], []];
  for (let round = 0; round < STARTS; round++) {
    bare.push(await timeTo("ended", launch("-e", "0")));
    ready.push(await timeTo("Ask for something", launch(cli)));
    await timeTo("ended", "send-keys C-d");
  }
  figure("node -e 0, ms", median(bare));
  figure("a ready prompt, ms", median(ready));
  figure("a ready prompt, in bare Nodes", median(ready) / median(bare), 5);

  await timeTo("Greetings", launch(cli, "Hello"));
  await timeTo("ended", "send-keys C-d C-d");
  const journal = (readdirSync(env.HOME, { recursive: true }) as string[])
    .filter((name) => name.endsWith(".journal"))
    .map((name) => join(env.HOME, name))
    .sort((a, b) => statSync(b).size - statSync(a).size)[0] as string;
  const copies = Array.from({ length: RUNS }, (_, run) => join(dirname(journal), `copy-${run}.journal`));
  for (const copy of copies) copyFileSync(journal, copy);
  const [opened, listed]: [number[], number[]] = [[], []];
  for (let round = 0; round < 5; round++) {
    await timeTo("Ask for something", launch(cli));
    await timeTo("/resume", "send-keys /resume");
    opened.push(await timeTo("Go on with", "send-keys Enter"));
    listed.push(await timeTo(`${RUNS + 1}`, "display-message -p waiting"));
    await timeTo("Ask for something", "send-keys C-c");
    await timeTo("ended", "send-keys C-d");
  }
  figure(`the picker among ${RUNS} runs, ms`, median(opened), 200);
  figure("and until it lists them all, ms", median(listed));
  for (const copy of copies) rmSync(copy);

  await timeTo("Ask for something", launch(cli, "--max-threads", `${SUBAGENTS}`));
  await timeTo("explorer", "send-keys Go Enter");
  while (model.requestCount("explorer") < SUBAGENTS) await sleep(100);
  const echoes: number[] = [];
  for (let key = 0; key < KEYS; key++) {
    const typed = "z".repeat((key % 50) + 1);
    if (key > 0 && typed.length === 1) await timeTo("Type to steer", "send-keys C-u");
    echoes.push(await timeTo(typed, "send-keys z"));
    await sleep(40 + (key % 7) * 10);
  }
  figure(`key echo with ${SUBAGENTS} subagents streaming, p50 ms`, median(echoes), 50);
  figure(`key echo with ${SUBAGENTS} subagents streaming, p95 ms`, percentile(echoes, 0.95), 50);
  figure("interrupting them all, ms", await timeTo("Interrupted", "send-keys Escape"), 1000);
  await timeTo("ended", "send-keys C-u C-d");
} finally {
  tell("kill-server");
  tmux.stdin.end();
  await model.close();
}
