import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { LEFT_OUT, MOST_DELTA, OutputStream } from "../../src/broker/output-stream.js";
import { calls, says } from "../../src/testing/index.js";
import { folder, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { workspaceAt } from "../workspace/setup.js";

const SECRET = "plum42-very-secret";
const TWO_LINES = "first-half-7f3a\nsecond-half-9c1d";
const KEY_DATA = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
const KEY = `-----BEGIN PRIVATE KEY-----\n${`${KEY_DATA}\n`.repeat(20)}-----END PRIVATE KEY-----`;

describe("a stream", () => {
  /** `open` gives a stream whose `pause` lets it send all that it can. */
  function streams() {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const root = folder({ ".env": `DB_PASS=${SECRET}\nDB_PASSWORD=postgres\n`, "api/index.js": "" });
    const caller = { ...workspaceAt(root).agent(), env: { SIGNING_KEY: TWO_LINES } };
    function open() {
      const deltas = [];
      const stream = new OutputStream(caller, (delta) => deltas.push(delta));
      async function pause() {
        await vi.advanceTimersByTimeAsync(200);
        // A search for secret files is due by the real clock.
        while (vi.getTimerCount() > 0) await vi.advanceTimersByTimeAsync(200);
      }
      return { stream, deltas, pause };
    }
    return { root, open, redact: (text) => caller.workspace.secrets.redact(text, caller, caller.env) };
  }

  test("shows what a result would, wherever its pieces end", async () => {
    const { open, redact } = streams();
    const part = fc.constantFrom(SECRET, TWO_LINES, KEY, "DB_PASSWORD:\npostgres", "first-half-7f3a", "plain é", "");
    const text = fc.array(fc.tuple(part, fc.constantFrom("\n", " ")), { maxLength: 5 });
    const property = fc.asyncProperty(text, fc.array(fc.nat(40), { maxLength: 12 }), async (parts, lengths) => {
      const whole = `${parts.flat().join("")}\nend\n`;
      const { stream, deltas, pause } = open();
      let at = 0;
      for (const length of [...lengths, whole.length]) {
        stream.write(whole.slice(at, at + length));
        at += length;
        await pause();
      }
      expect(deltas.join("")).toBe(await redact(whole));
    });
    await fc.assert(property, { seed: 12, numRuns: 80 });
  });

  test("hides a secret that colours or line ends divide, and shows a progress bar as lines", async () => {
    const { stream, deltas, pause } = streams().open();
    for (const piece of ["plum42\x1b[3", "1m-very-secret\r", "\nfirst-half-7f3a\r\n", "second-half-9c1d\n1%\r2%"]) {
      stream.write(piece);
      await pause();
    }
    expect(deltas.join("")).toBe("[retinue-redacted:DB_PASS]\n[retinue-redacted:SIGNING_KEY]\n1%\n");
  });

  test("hides a secret whose file was made while the command ran", async () => {
    const { root, open } = streams();
    const { stream, deltas, pause } = open();
    stream.write("starting\n");
    await pause();
    writeFiles(root, { "api/.env": "API_TOKEN=fresh-9f8a7b6c\n" });
    stream.write("made fresh-9f8a7b6c\n");
    await pause();
    expect(deltas).toEqual(["starting\n", "made [retinue-redacted:API_TOKEN]\n"]);
  });

  test.each([
    ["keys", `${KEY}\n`],
    ["secrets of two lines", `${TWO_LINES}\n`],
    ["one line", SECRET],
  ])("of a flood of %s, sends a bounded end with no part of a secret", async (_, unit) => {
    const { open } = streams();
    for (const length of [20_000, 130_001, 1_000_003]) {
      const { stream, deltas, pause } = open();
      stream.write(`${unit.repeat(length / unit.length)}\nlast\n`);
      await pause();
      expect(deltas).toHaveLength(1);
      expect(deltas[0].length).toBeLessThanOrEqual(MOST_DELTA);
      expect(deltas[0].startsWith(LEFT_OUT) && deltas[0].endsWith("\nlast\n")).toBe(true);
      expect(deltas[0]).not.toMatch(/MIIE|-half-|plum42/);
    }
  });

  test("sends nothing once it is closed, and leaves no timer", async () => {
    const { stream, deltas, pause } = streams().open();
    stream.write("one\n");
    stream.close();
    stream.write("two\n");
    expect(vi.getTimerCount()).toBe(0);
    await pause();
    expect(deltas).toEqual([]);
  });
});

test.each(["workspace-write", "danger-full-access"])(
  "in %s, a command's lines arrive while it runs, and not in the journal",
  async (sandbox) => {
    const command = "echo one $(cat note); until [ -e go ]; do sleep 0.02; done; yes two | head -c 3000000";
    const { run, root, events, eventsOf, supervisor } = await harness(
      { lead: [calls("run_shell_command", { command }), says("Done.")] },
      {
        files: { ".env": `DB_PASS=${SECRET}\n`, note: SECRET },
        config: { sandbox },
        onApproval: () => ({ decision: "once" }),
      },
    );
    const result = run();
    await vi.waitUntil(() => eventsOf("tool_output").length > 0, { timeout: 30_000 });
    writeFiles(root, { go: "" });
    await result;
    const [{ call }] = eventsOf("tool_started");
    expect(eventsOf("tool_output")[0]).toMatchObject({
      agent: "lead",
      call,
      delta: "one [retinue-redacted:DB_PASS]\n",
    });
    const types = events.map(({ type }) => type);
    expect(types.lastIndexOf("tool_output")).toBeLessThan(types.indexOf("tool_ended"));
    expect(readFileSync((await supervisor.project()).runs.locate().path, "latin1")).not.toContain("tool_output");
  },
);
