// Lays out what release 0.1.0 stored. Its formats are spelt out here, so that no change in src/ can move them.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { Packr } from "msgpackr";
import { folder, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";

const FIXTURE = "test/fixtures/release-0.1.0";

export const RUNS = {
  /** A conversation at the terminal, in which the lead saved a fact. */
  finished: "20270102-110709-wgt197qv",
  /** Killed in a worker's third request. In its worktree it had added two files, changed one and deleted one. */
  worktree: "20270102-110712-65l17y6q",
  /** Killed when worker a had reported, b was waiting for the model after its command, and c was in its command. */
  background: "20270102-110714-k0ziojv6",
  /** Three prompts, compacted, and killed in the fourth, after its command. */
  compacted: "20270102-110716-vh0ni1fg",
  /** Interrupted in a command, opened again and compacted, which left that call without a result. */
  unpaired: "20270102-110718-dcmcec00",
  /** The same, and then a prompt, which the server refused for that call. */
  unpairedAndRefused: "20270102-110720-7hzkhwrn",
  /** Killed with rows 1 and 3 of 4 finished. */
  batch: "20270102-110722-shnq4n3z",
};

/** What was trusted, by file. The record holds only hashes, which cover the file's path too. */
const TRUSTED = {
  ".retinue/config.toml": [["tools.command_timeout_seconds", 900]],
  ".claude/agents/scout.md": [["the MCP server docs of scout", { command: "docs-server" }]],
};

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

/** Each stored text that follows from where the folders lie. */
const placedAt = (base) => [
  sha256(`${base}/project`).slice(0, 16),
  sha256(`${base}/project/out.csv`).slice(0, 16),
  ...Object.entries(TRUSTED).map(([name, fields]) => sha256(JSON.stringify([`${base}/project/${name}`, fields]))),
  `${base}/`,
];

function rewriteJournal(bytes, rewrite) {
  const packr = new Packr({ useRecords: false, skipValues: [undefined] });
  const parts = [bytes.subarray(0, 12)];
  for (let at = 12; at < bytes.length; ) {
    const end = at + 12 + bytes.readUInt32LE(at);
    const event = JSON.parse(rewrite(JSON.stringify(packr.unpack(bytes.subarray(at + 12, end)))));
    const payload = packr.pack(event);
    const frame = Buffer.alloc(12);
    frame.writeUInt32LE(payload.length, 0);
    frame.writeUInt32LE(crc32(payload), 4);
    frame.writeUInt32LE(crc32(frame.subarray(0, 8)), 8);
    parts.push(frame, payload);
    at = end;
  }
  return Buffer.concat(parts);
}

/** The stored files by name, as they would be had the release run under `base`. */
export function storedFiles(base) {
  const [from, to] = [placedAt("/fixture"), placedAt(base)];
  const move = (text) => from.reduce((moved, old, index) => moved.replaceAll(old, to[index]), text);
  const names = readdirSync(FIXTURE, { recursive: true }).filter((name) => statSync(join(FIXTURE, name)).isFile());
  return names.map((name) => {
    const stored = readFileSync(join(FIXTURE, name));
    const bytes = name.endsWith(".journal")
      ? rewriteJournal(stored, move)
      : Buffer.from(move(stored.toString("latin1")), "latin1");
    return { name: move(name).replace("dot-git", ".git"), bytes, stored };
  });
}

/** A harness in the project and the home folder that the release left. */
export async function afterUpgrade(scripts) {
  const base = folder();
  writeFiles(base, Object.fromEntries(storedFiles(base).map(({ name, bytes }) => [name, bytes])));
  const [root, home] = [join(base, "project"), join(base, "home")];
  const rig = await harness(scripts, { root, env: { HOME: home } });
  return { ...rig, home, text: (name) => readFileSync(join(root, name), "utf8") };
}
