import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { trustAll } from "../config/support.js";
import { harness } from "../support/harness.js";

export const on = (matcher, command, more = {}) => ({ matcher, hooks: [{ type: "command", command, ...more }] });

/** A command that prints this JSON. */
export const printing = (json) => `echo '${JSON.stringify(json)}'`;

export const shell = (command) => ["run_shell_command", { command }];

/** A project whose files have been accepted, as by `retinue trust`, unless `trusted` is false. */
export async function withFiles(scripts, files, { trusted = true, ...options } = {}) {
  const rig = await harness(scripts, { files, ...options });
  if (trusted) await trustAll(rig.supervisor);
  const read = (name) => (existsSync(join(rig.root, name)) ? readFileSync(join(rig.root, name), "utf8") : undefined);
  return { ...rig, read, notices: () => rig.eventsOf("notice").map(({ message }) => message) };
}

export const withHooks = (scripts, hooks, { files, ...options } = {}) =>
  withFiles(scripts, { ".claude/settings.json": JSON.stringify({ hooks }, undefined, 2), ...files }, options);

/** All that a role's model was sent in its last request. */
export const heardBy = (model, role) => JSON.stringify(model.requests(role).at(-1).body.messages);
