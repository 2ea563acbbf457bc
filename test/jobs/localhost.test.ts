import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, cpSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { treeOf } from "../../src/sandbox/processes.js";
import { calls, hangs, says } from "../../src/testing/index.js";
import { listening, processesWith, shorten } from "../sandbox/rig.js";
import { folder } from "../support/files.js";
import { CLI, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { background, job, resultsOf, SERVER, shell } from "./support.js";

shorten({ startingMs: 50 });

const textAt = async (url) => (await fetch(url)).text();

test("workers each serve port 3000, reach only their own without asking, and the person reaches each", async () => {
  const done = gate();
  const names = ["one", "two", "three"];
  const worker = [
    ({ task }) => background(`node server.cjs ${names.find((name) => task.includes(`Serve ${name}`))}`),
    shell("until curl -s localhost:3000; do sleep 0.05; done"),
    () => done.opened.then(() => says("Done.")),
  ];
  const { open, eventsOf } = await harness({ worker }, { files: SERVER });
  const run = await open();
  const reports = Promise.all(names.map((name) => run.delegate({ agent: "worker", task: `Serve ${name}` })));
  await vi.waitUntil(() => eventsOf("job_listening").length === 3 && eventsOf("tool_ended").length === 6, 50_000);
  const jobs = run.jobs.list();
  for (const { agent, command, ports } of jobs) {
    const name = command.split(" ").at(-1);
    expect(eventsOf("tool_ended", agent)[1].text).toMatch(new RegExp(`${name}\\n\\[Exit code 0\\]$`));
    expect(ports).toEqual([{ port: 3000, url: expect.any(String) }]);
    expect(await textAt(ports[0].url)).toBe(name);
  }
  expect(eventsOf("request_opened")).toEqual([]);
  done.open();
  await reports;
  for (const { ports } of jobs) await expect(textAt(ports[0].url)).rejects.toThrow();
});

test.skipIf(!has("python3"))(
  "Python's server is heard at once, and is reached by the address that it prints",
  async () => {
    const url = "http://0.0.0.0:8000/a.txt";
    const steps = [
      background("sleep 0.3; python3 -m http.server --bind 0.0.0.0"),
      job({ until: "Serving", wait_seconds: 20 }),
      shell(`curl -s ${url}`),
    ];
    const { texts } = await resultsOf(steps, { files: { "a.txt": "served" } });
    expect(texts.slice(0, 2).join()).toContain("Serving HTTP on 0.0.0.0");
    expect(texts[2]).toBe("served\n[Exit code 0]");
  },
);

test("one port of the machine's can be allowed, for agents that may use the network", async () => {
  const serve = async (text) =>
    (
      await listening(
        createServer((_, reply) => reply.end(text)),
        0,
        "127.0.0.1",
      )
    ).address().port;
  const [allowed, other] = [await serve("database"), await serve("private")];
  const probe = (port) => shell(`node -e 'fetch("http://127.0.0.1:${port}").then((r) => r.text()).then(console.log)'`);
  const lead = [shell(`curl -s localhost:${allowed}`), probe(other), says("Done.")];
  const config = { tools: { localhost_ports: [allowed] } };
  const { run, delegate, eventsOf } = await harness({ lead, worker: [probe(allowed), says("Done.")] }, { config });
  await run();
  await delegate({ agent: "worker", offline: true });
  const [first, second, third] = eventsOf("tool_ended").map(({ text }) => text);
  expect(first).toBe("database\n[Exit code 0]");
  expect(second).toMatch(/ECONNREFUSED.*Start your server with background: true.*localhost_ports/s);
  expect(third).toContain("ECONNREFUSED");
});

test("ports are forwarded by a Node in a temporary folder that loads a library from beside it", async () => {
  const real = process.execPath;
  const prefix = folder({
    "bin/node": '#!/bin/sh\n. "$(dirname "$0")/../lib/node.sh"',
    "lib/node.sh": `exec '${real}' "$@"`,
  });
  chmodSync(join(prefix, "bin/node"), 0o755);
  // The real one may lie in a temporary folder too.
  symlinkSync(join(real, "../.."), join(prefix, "libexec"));
  process.execPath = join(prefix, "bin/node");
  onTestFinished(() => {
    process.execPath = real;
  });
  const steps = [background("node server.cjs up"), shell("until curl -s localhost:3000; do sleep 0.1; done")];
  const { texts } = await resultsOf([...steps, calls("web_fetch", { url: "http://localhost:3000/" })], {
    files: SERVER,
  });
  expect(texts[2]).toBe("up");
});

test("a project cannot allow a port until it is trusted", async () => {
  const { supervisor } = await harness(
    {},
    { files: { ".retinue/config.toml": "[tools]\nlocalhost_ports = [5432]\n" } },
  );
  expect((await supervisor.project()).config.tools.localhost_ports).toBeUndefined();
});

test("a command with the network is told the forwarded address, and a job's processes are named as out of sight", async () => {
  const { texts } = await resultsOf(
    [
      background("node server.cjs up"),
      job(),
      shell("until curl -s localhost:3000; do sleep 0.1; done"),
      job(),
      shell("echo localhost:3000", { network: true }),
      shell("kill 99999"),
    ],
    { files: SERVER, yes: true },
  );
  const [url] = /http:\/\/localhost:\d+/.exec(texts[3]);
  expect(texts[4]).toContain(`port 3000 of job-1 is ${url}`);
  expect(texts[5]).toContain("cannot see the processes of job-1");
});

test("web_fetch reaches the agent's own job without asking, and the machine's port still asks", async () => {
  const fetches = calls("web_fetch", { url: "http://localhost:3000/" });
  const steps = [background("node server.cjs up"), shell("until curl -s localhost:3000; do sleep 0.1; done")];
  const { texts } = await resultsOf([...steps, fetches, job({ stop: true }), fetches], { files: SERVER });
  expect(texts[2]).toBe("up");
  expect(texts[4]).toMatch(/^Refused/);
});

test("an ordinary user has a lasting localhost too", async () => {
  const lead = [
    background("node server.cjs mine"),
    shell("until curl -s localhost:3000; do sleep 0.1; done; id -u"),
    hangs(),
  ];
  const { root, home, env, model } = await harness({ lead }, { files: SERVER });
  const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};
  let cli = CLI;
  if (user.uid) {
    // The project itself may lie where that user cannot read.
    for (const name of ["dist", "package.json"]) cpSync(name, join(home, "retinue", name), { recursive: true });
    cli = join(home, "retinue/dist/cli.js");
    execFileSync("chown", ["-R", `${user.uid}:${user.gid}`, root, home]);
  }
  const child = spawn(process.execPath, [cli, "run", "Go."], {
    cwd: root,
    env,
    stdio: ["ignore", "ignore", "pipe"],
    ...user,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let progress = "";
  child.stderr.on("data", (text) => (progress += text));
  await vi.waitFor(
    () => expect(model.toolResults("lead")[1], progress).toContain(`mine${user.uid ?? process.getuid()}`),
    40_000,
  );
  const [url] = await vi.waitUntil(() => /http:\/\/localhost:\d+/.exec(progress), 30_000);
  expect(await textAt(url)).toBe("mine");
});

test("no process, network or forwarded port outlives a SIGKILL", async () => {
  const word = randomUUID();
  const { start } = await harness(
    { lead: [background(`setsid node server.cjs ${word} &`), hangs()] },
    { files: SERVER },
  );
  const { child, output } = start(["run", "Go."]);
  const [url] = await vi.waitUntil(() => /http:\/\/localhost:\d+/.exec(output.stderr), 50_000);
  expect(await textAt(url)).toBe(word);
  const all = treeOf(child.pid).map(String);
  expect(all).toEqual(expect.arrayContaining(processesWith(word)));
  child.kill("SIGKILL");
  await vi.waitFor(() => expect(processesWith("\0").filter((pid) => all.includes(pid))).toEqual([]), 30_000);
  await expect(textAt(url)).rejects.toThrow();
});
