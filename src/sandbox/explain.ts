import { join, relative } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import type { Execution } from "../exec/execute.js";
import type { Scope } from "../policy/scope.js";
import { LOCALHOST } from "../protocol/jobs.js";
import type { Mount } from "./backend.js";
import { type CommandGrants, limitOf, mayUseNetwork } from "./grants.js";
import type { RevertedChange } from "./guard.js";

export interface SandboxNote {
  /** For the model: what the sandbox stopped, and what to do about it. */
  note: string;
  isRefusal: boolean;
}

/** As C programs, Python, Node and `sed -i` word it. A file that merely mentions the error does not match. */
const WRITE_REFUSED =
  /: Read-only file system( \(os error 30\))?$|\[Errno 30\] Read-only|EROFS: read-only file system, |^sed: cannot rename .*resource busy$/i;
/** These have other causes too, so they count only beside the name of a path that is mounted. */
const MOUNT_IN_THE_WAY = /resource busy|Permission denied|Operation not permitted/i;
/** Python's `FileNotFoundError` has `ENOTFOUND` inside it. */
const NO_ROUTE =
  /not resolve host|name resolution|EAI_AGAIN|\bENOTFOUND|ENETUNREACH|Network is unreachable|dns error|no such host|UnknownHostException/i;
/** Without the network, only `localhost` is there to refuse a connection. */
const REFUSED = /ECONNREFUSED|Connection refused/i;
const NO_CONNECTION = /(Failed to|n't|not) connect/i;
const TO_LOCALHOST = new RegExp(`connect.{0,200}(?:${LOCALHOST}|::1)`, "i");
/** An absolute path, since stack traces have `self.sock` and `java.net.Socket`. */
const NO_SOCKET =
  /(?<![\w.])\/[\w./@:+-]{1,200}\.sock(et)?(?!\.?\w)|\/\.s\.PGSQL\.|docker(\.sock| daemon)|authentication agent|listen EPERM/i;

interface CommandContext {
  scope: Scope;
  grants: CommandGrants;
  mounts: Mount[];
  ownedByOthers: string[];
  /** Package folders that are hard-linked to a store, and could not be copied. */
  shared: string[];
}

/** Reads a command's output for failures that the sandbox caused. */
export function explainFailure({ output, exitCode }: Execution, context: CommandContext): SandboxNote[] {
  const { scope, grants, mounts } = context;
  const closed = mounts.flatMap(({ access, path }) => (access === "write" || isInside(path, scope.root) ? [] : path));
  const failed = exitCode !== 0;
  const line = output
    .split("\n")
    .find(
      (line) =>
        WRITE_REFUSED.test(line) ||
        (failed && /Read-only file system/i.test(line)) ||
        (failed && MOUNT_IN_THE_WAY.test(line) && (process.platform === "darwin" || namesOneOf(line, closed, scope))),
    );
  const notes: SandboxNote[] = [];
  if (line) {
    notes.push({
      note: `The sandbox refused this: ${oneLine(line, 200)}. ${why(line, context)}`,
      isRefusal: true,
    });
  }
  if (failed && NO_SOCKET.test(output)) {
    notes.push({
      note: `The sandbox keeps the machine's Unix sockets out of reach.${wayOut(scope)}`,
      isRefusal: false,
    });
  } else if (failed && !grants.network) {
    const target = unreachedIn(output);
    if (target) notes.push({ note: explainUnreached(target, scope), isRefusal: false });
  }
  return notes;
}

function unreachedIn(output: string): "network" | "localhost" | undefined {
  if (NO_ROUTE.test(output)) return "network";
  if (REFUSED.test(output)) return "localhost";
  if (!NO_CONNECTION.test(output)) return undefined;
  return TO_LOCALHOST.test(output) ? "localhost" : "network";
}

function explainUnreached(target: "network" | "localhost", scope: Scope): string {
  if (target === "network") {
    const remedy = mayUseNetwork(scope)
      ? "If the command needs it, run it again with network: true."
      : `This agent ${limitOf(scope)}, so work with what is here.`;
    return `The sandbox has no network, and a localhost of its own. ${remedy}`;
  }
  const ofMachine = mayUseNetwork(scope)
    ? " For a server of the person's, use network: true, or ask them to add its port to tools.localhost_ports."
    : "";
  return `Nothing listens there: the sandbox has a localhost of its own. Start your server with background: true, and wait until it is ready.${ofMachine}`;
}

export function explainRevert({ path, keptAt }: RevertedChange, scope: Scope): SandboxNote {
  const kept = keptAt ? ` What was put there is kept at ${keptAt}.` : "";
  const note = `The sandbox undid a change to ${shownPath(scope.cwd, path)}, which only the person may make.${kept}`;
  return { note, isRefusal: true };
}

/** Whether a line names one of `paths`, or a folder of the workspace that leads to one. */
function namesOneOf(line: string, paths: string[], { root, cwd }: Scope): boolean {
  const words = new Set(line.split(/[\s'"‘’`:,]+/).map((word) => word.replace(/^\.\/|\/$/g, "")));
  const names = paths.flatMap((path) => [path, relative(cwd, path), relative(root, path)]);
  return [...words].some(
    (word) => word && names.some((name) => `${name}/`.startsWith(`${word}/`) || word.startsWith(`${name}/`)),
  );
}

const wayOut = (scope: Scope): string =>
  limitOf(scope) ? "" : " If it must be done, ask for outside_sandbox: true, which a person has to approve.";

function why(line: string, { scope, grants, ownedByOthers, shared }: CommandContext): string {
  const shown = (paths: string[]) => paths.map((path) => shownPath(scope.cwd, path)).join(", ");
  if (scope.sandbox === "read-only") return "This agent is read-only: use $TMPDIR, and report what should change.";
  if (namesOneOf(line, ownedByOthers, scope)) {
    return `Other agents own ${shown(ownedByOthers)} while they run. Wait for them, or leave the change to them.`;
  }
  if (namesOneOf(line, shared, scope)) {
    return `${shown(shared)} is hard-linked to the person's package store and could not be copied, so it is read-only.${wayOut(scope)}`;
  }
  if (/\.git\b/.test(line)) {
    const rule = grants.gitWrite
      ? "Git's hooks and config are always read-only."
      : "Git's data can be written only by a git command that is named in the line itself, and its hooks and config never.";
    return rule + wayOut(scope);
  }
  if (grants.onlyReads) {
    return "A line of commands that usually only read gets a read-only workspace. If it must write, start it with `:;`.";
  }
  if (scope.owns) {
    return `Commands may write only ${shown(scope.owns)}, git-ignored build folders and /tmp. If an owned file is refused, use the file tools.`;
  }
  if (!grants.approved && scope.policy.decide("edit", join(scope.cwd, "file")).action === "ask") {
    return "Edits need approval here, and this command ran without any. Make the change with the file tools.";
  }
  const where = scope.reads ? shown(scope.reads) : scope.root;
  return `Commands may write only in ${where} and $TMPDIR, and not to secrets, settings or paths that a rule protects.${wayOut(scope)}`;
}
