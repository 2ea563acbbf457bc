import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { JobLog, KEPT_CHARACTERS } from "../../src/exec/job-log.js";
import { calls, says } from "../../src/testing/index.js";
import { processesWith, read, shorten } from "../sandbox/rig.js";
import { writeFiles } from "../support/files.js";
import { gate, harness } from "../support/harness.js";
import { background, job, resultsOf, shell } from "./support.js";

shorten({ startingMs: 50 });

const appears = (...path) => vi.waitUntil(() => existsSync(join(...path)), 30_000);
const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";

describe.each(["workspace-write", "danger-full-access"])("in %s", (sandbox) => {
  const config = { sandbox };

  test("an agent reads a job, waits for a line, sends input and stops it", async () => {
    const word = randomUUID();
    const { texts, eventsOf } = await resultsOf(
      [
        background(`: ${word}; echo first; while read -r line; do echo "got $line"; done`),
        job({ input: "hello", until: "GOT hello" }),
        job({ until: "never", wait_seconds: 0.1 }),
        job({ stop: true }),
        job({ id: "job-9" }),
      ],
      { config },
    );
    expect(
      texts
        .slice(0, 2)
        .join("\n")
        .match(/^first$/gm),
    ).toHaveLength(1);
    expect(texts[1]).toMatch(/got hello\n\[job-1 is running\]$/);
    expect(texts[2]).toBe('[job-1 is running]\n[Its new output does not hold "never"]');
    expect(texts[3]).toContain("[job-1: Stopped");
    expect(texts[4]).toContain('no job "job-9". Yours: job-1');
    expect(eventsOf("mail_posted")).toEqual([]);
    expect(processesWith(word)).toEqual([]);
  });

  test("a command gets SIGTERM first, and what it leaves running is reported as ended", async () => {
    const word = randomUUID();
    const tidy = `sh -c 'trap "rm lock; exit" TERM; : > lock; while :; do sleep 0.05; done' ${word}`;
    const { texts, root } = await resultsOf(
      [shell(`nohup ${tidy} > /dev/null 2>&1 & until [ -e lock ]; do sleep 0.02; done`), shell("sleep 0.01 & wait")],
      { config },
    );
    expect(texts[0]).toMatch(/left running was ended.*background: true.*\n\[Exit code 0/);
    expect(texts[1]).toMatch(/^\[Exit code 0/);
    expect(existsSync(join(root, "lock"))).toBe(false);
    expect(processesWith(word)).toEqual([]);
  });

  test("the person stops one command, which may tidy up, and the agent carries on", async () => {
    const line = `sh -c 'trap "sleep 0.1; rm lock; exit" TERM; echo testing; : > lock; while :; do sleep 0.05; done'; :`;
    const { open, root, eventsOf } = await harness({ lead: [shell(line), says("On.")] }, { config });
    const run = await open();
    const turn = run.prompt("Go.");
    await appears(root, "lock");
    run.jobs.stopCommand("lead");
    expect((await turn).answer).toBe("On.");
    expect(eventsOf("tool_ended")[0].text).toMatch(/^testing\n.*\[The person stopped it/s);
    expect(existsSync(join(root, "lock"))).toBe(false);
  });
});

test("a job's end arrives as mail, with secrets redacted and its changes on record", async () => {
  const secret = "s3cr3t-value-0123456789";
  const lead = [background(`${UNTIL_GO}; cat leak.txt; echo made > made.txt; exit 4`), says("Started."), says("Seen.")];
  const files = { ".env": `API_TOKEN=${secret}\n`, "leak.txt": `it is ${secret}\n` };
  const { open, root, eventsOf } = await harness({ lead }, { files });
  const run = await open();
  await run.prompt("Go.");
  expect(eventsOf("tool_ended")[0].text).toMatch(/job-1 is running.*withholds secrets.*API_TOKEN/s);
  expect(run.jobs.list()).toMatchObject([{ id: "job-1", agent: "lead" }]);
  writeFiles(root, { go: "" });
  await vi.waitUntil(() => eventsOf("mail_posted").length > 0, 30_000);
  const { text } = eventsOf("mail_posted")[0].message;
  expect(text).toMatch(/job-1 has ended.*\nit is .*\n\[job-1: Exit code 4\]/);
  expect(text + (await run.jobs.output("job-1"))).not.toContain(secret);
  expect(run.jobs.list()).toMatchObject([{ exitCode: 4 }]);
  expect((await run.close()).filesChanged).toContain("made.txt");
});

test("a job that fails at once is an ordinary result, and workdir sets the folder", async () => {
  const { texts, root } = await resultsOf(
    [
      shell("pwd", { workdir: "a b" }),
      shell("pwd", { workdir: "missing" }),
      shell("cat ../.env", { workdir: "a b" }),
      background("exit 3"),
      job({ wait_seconds: 30 }),
    ],
    { files: { "a b/x": "", ".env": "PASSWORD=long-enough-password" } },
  );
  expect(texts[0]).toContain(`${root}/a b\n[Exit code 0]`);
  expect(texts[1]).toContain("missing is not a folder");
  expect(texts[2]).not.toContain("long-enough-password");
  expect(texts.slice(3).join()).toContain("Exit code 3");
});

test("polling is not looping, while a job runs or with sleep", async () => {
  const { result } = await resultsOf([
    ...Array(6).fill(shell("sleep 0.01; echo same")),
    background("sleep 600 &"),
    ...Array(6).fill(job()),
    ...Array(6).fill(shell("echo same")),
  ]);
  expect(result).toMatchObject({ outcome: "completed", answer: "Done." });
});

test("a command that is moved to the background keeps no owner waiting, and ends when rights narrow", async () => {
  const word = randomUUID();
  const lead = [shell(`: ${word}; : > started; sleep 600`), says("On.")];
  const worker = [calls("write_file", { path: "src/a.txt", content: "a" }), says("Written.")];
  const { open, root, eventsOf } = await harness({ lead, worker });
  const run = await open();
  const turn = run.prompt("Go.");
  await appears(root, "started");
  run.jobs.moveToBackground("lead");
  expect((await turn).filesChanged).toEqual(["started"]);
  expect(eventsOf("tool_ended")[0].text).toMatch(/job-1 is running.*The person moved it/s);
  await run.delegate({ agent: "worker", task: "Go.", owns: ["src"] });
  expect(read(root, "src/a.txt")).toBe("a");
  run.setSandbox("danger-full-access");
  run.setSandbox("workspace-write");
  expect(processesWith(word)).not.toEqual([]);
  run.setPlanning(true);
  await vi.waitUntil(() => eventsOf("job_ended").length > 0, 30_000);
  expect(eventsOf("job_ended")[0].ending).toContain("narrowed the rights");
  expect(processesWith(word)).toEqual([]);
});

test("a job's write into what another agent came to own is reported while both run, and at its end", async () => {
  const lead = [background(`${UNTIL_GO}; echo job > src/b.txt; sleep 600`), says("Started.")];
  const done = gate();
  const { open, root, eventsOf } = await harness(
    { lead, worker: [() => done.opened.then(() => says("Done."))] },
    { files: { "src/a.txt": "a" } },
  );
  const run = await open();
  await run.prompt("Go.");
  const report = run.delegate({ agent: "worker", task: "Go.", owns: ["src"] });
  await vi.waitUntil(() => eventsOf("agent_started", "worker-1").length > 0, 30_000);
  writeFiles(root, { go: "" });
  await vi.waitUntil(() => eventsOf("mail_posted").length > 0, 30_000);
  const warning = /job-1 is still running.*other agents owned: src\/b.txt \(worker-1\)/;
  expect(eventsOf("mail_posted")[0].message.text).toMatch(warning);
  expect(eventsOf("notice").at(-1).message).toMatch(warning);
  done.open();
  await report;
  run.jobs.stop("job-1");
  await vi.waitUntil(() => eventsOf("job_ended").length > 0, 30_000);
  expect(eventsOf("job_ended")[0].ending).toContain("other agents owned: src/b.txt (worker-1)");
});

test("a job ends with its subagent, which is told so in a follow-up", async () => {
  const word = randomUUID();
  const worker = [background(`: ${word}; sleep 600`), says("Done."), says("Again.")];
  const { open, eventsOf } = await harness({ worker });
  const run = await open();
  const { id } = await run.delegate({ agent: "worker", task: "Go." });
  expect(processesWith(word)).toEqual([]);
  run.send("More.", id);
  await vi.waitUntil(() => eventsOf("agent_ended").length === 2, 30_000);
  expect(
    eventsOf("input")
      .map(({ message }) => message.text)
      .join(),
  ).toMatch(/ended with your earlier work.*job-1/);
});

test("input is judged as the job's command was, and as a command if the job is a shell", async () => {
  const { texts, root } = await resultsOf(
    [background("bash"), job({ input: "rm -rf src" }), job({ input: "echo $((6*7))\x04", wait_seconds: 30 })],
    {
      files: { "src/a": "a" },
    },
  );
  expect(texts[1]).toMatch(/^Refused/);
  expect(texts[2]).toMatch(/42\n\[job-1: Exit code 0\]/);
  expect(existsSync(join(root, "src/a"))).toBe(true);
});

test("a redaction mark cannot reach a file through a job's input", async () => {
  const { texts, root } = await resultsOf([
    background("cat > settings.txt"),
    job({ input: "password: [retinue-redacted:password]" }),
    job({ input: "\x04", wait_seconds: 30 }),
  ]);
  expect(texts[1]).toContain("input holds a redaction mark");
  expect(texts[2]).toContain("Exit code 0");
  expect(read(root, "settings.txt")).toBe("");
});

test("a wait for a job gives way to the person", async () => {
  const lead = [background("sleep 600"), job({ wait_seconds: 600 }), says("Heard.")];
  const { open, eventsOf } = await harness({ lead });
  const run = await open();
  const turn = run.prompt("Go.");
  await vi.waitUntil(() => eventsOf("tool_started").length === 2, 30_000);
  run.send("Never mind.");
  expect((await turn).answer).toBe("Heard.");
});

describe("a job's log", () => {
  const asItIs = async (_, lines) => ({ redacted: lines, used: lines.length });

  test("gives each line once, however the output is cut up and read", () =>
    fc.assert(
      fc.asyncProperty(fc.array(fc.tuple(fc.stringMatching(/^[aé:\n]{0,9}$/), fc.boolean())), async (pieces) => {
        const log = new JobLog();
        let [seen, place] = ["", 0];
        const readOn = async () => {
          const { text, next } = await log.read(place, 10_000, asItIs);
          [seen, place] = [seen + text, next];
        };
        for (const [piece, reads] of pieces) {
          log.add(piece);
          if (reads) await readOn();
        }
        log.complete();
        await readOn();
        expect(seen).toBe(pieces.map(([piece]) => piece).join(""));
      }),
      { seed: 14 },
    ));

  test("holds back the start of a secret even if the job ends while it is being read", async () => {
    const log = new JobLog();
    log.add("first half\n");
    const endsMeanwhile = async () => {
      log.add("second half\n");
      log.complete();
      return { redacted: "", used: 0 };
    };
    expect(await log.read(0, 100, endsMeanwhile)).toEqual({ text: "", next: 0 });
  });

  test("keeps only the end, in whole lines, and says what is left out", async () => {
    const log = new JobLog();
    for (let round = 0; round < 200; round++) log.add("ééé line\n".repeat(1000));
    log.add("half a secr");
    expect(log.since(0).length).toBeLessThanOrEqual(2 * KEPT_CHARACTERS);
    const { text } = await log.read(0, 100, asItIs);
    expect(text).toMatch(/^\[… \d+ characters left out\]\n(ééé line\n){7,8}$/);
  });
});
