import { ANYTHING, hasUnknown } from "../wildcard.js";
import type { Hazard } from "./hazards.js";
import { hasOption, isOption, mayHoldOption, operandsOf, type Words, wordList } from "./words.js";

/** A git command, apart from the options that come before its subcommand. */
export interface GitCall {
  args: Words;
  folders: string[];
  /** `name=value`, from `-c`. */
  settings: string[];
  /** Whether those options could make it run something else. */
  altered: boolean;
}

export interface GitEffect {
  /** It writes git's own data. */
  writes?: boolean;
  /** The paths in the working tree that it rewrites. `TREE` stands for all of it. */
  rewrites?: Words;
  hazard?: Hazard;
}

export const TREE = ":/";

const VALUED = new Set(wordList("-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source"));
const HARMLESS_SETTING = /^(?:user\.|color\.|advice\.|core\.quotepath=|commit\.gpgsign=|core\.pager=(?:cat)?$)/i;

export function gitCallOf(words: Words): GitCall {
  const call: GitCall = { args: [], folders: [], settings: [], altered: false };
  let at = 1;
  for (; isOption(words[at] ?? ""); at++) {
    const [option = "", ...joined] = (words[at] ?? "").split("=");
    const value = joined.length === 0 && VALUED.has(option) ? (words[++at] ?? "") : joined.join("=");
    if (option === "-C") call.folders.push(value);
    else if (option === "-c") call.settings.push(value);
    else if (option === "--config-env") call.settings.push(value.replace(/=.*/s, `=${ANYTHING}`));
    else if (!/^(?:-P|--no-[\w-]+|--literal-pathspecs)$/.test(option)) call.altered = true;
  }
  call.altered ||= call.settings.some((setting) => !HARMLESS_SETTING.test(setting));
  call.args = words.slice(at);
  return call;
}

/** Names that are far more likely a branch or a commit than a path. */
const REVISION =
  /^(?:-|main|master|trunk|develop|feature|HEAD\S*|v?\d+(?:\.\d+)+|[\da-f]{7,40}|(?:origin|upstream|feature|feat|fix|bugfix|hotfix|release|chore)\/[\w/-]+)$/;
const LISTING = wordList("-l --list --contains --no-contains --merged --no-merged --points-at --show-current --verify");
const WRITERS = new Set(
  wordList(
    "add stage init update-index write-tree mktree mktag repack pack-refs replace rerere maintenance fast-import",
  ),
);

function effectOf(name: string, args: Words): GitEffect | undefined {
  const operands = operandsOf(args, wordList("-b -B -c -C -s --source --sort --format"));
  const [action = ""] = operands;
  const has = (...options: string[]) => hasOption(args, ...options);
  const mayHave = (...options: string[]) => has(...options) || mayHoldOption(args);
  const asks = (kind: Hazard["kind"], rewrites?: Words, words = name): GitEffect => {
    const exact = ["discard", "checkout", "stash", "deletion"].includes(kind);
    return { writes: true, rewrites, hazard: { kind, pattern: `git ${words} *`, exact } };
  };
  const writesIf = (writes: boolean): GitEffect => ({ writes });
  const paths = (list: Words) => (list.length === 0 || list.some((path) => path[0] === ":") ? [TREE] : list);

  switch (name) {
    case "commit":
    case "commit-tree":
      return asks("commit");
    case "merge":
    case "rebase":
    case "cherry-pick":
    case "revert":
    case "am":
      return asks("commit", [TREE]);
    case "push":
    case "send-pack":
    case "send-email":
      return asks("push");
    case "fetch":
      return asks("network");
    case "pull":
      return asks("network", [TREE]);
    case "clone":
    case "ls-remote":
      return { ...asks("network"), writes: false };
    case "remote":
      if (/^(?:update|prune)$/.test(action)) return asks("network", undefined, `remote ${action}`);
      if (action === "show" && operands.length > 1)
        return { ...asks("network", undefined, "remote show"), writes: false };
      if (action === "set-url") return asks("remote", undefined, "remote set-url");
      return writesIf(!/^(?:|show|get-url)$/.test(action));
    case "submodule":
    case "subtree":
    case "lfs":
      if (action === "push") return asks("push", undefined, `${name} push`);
      if (/^(?:update|add|pull|fetch)$/.test(action)) return asks("network", [TREE], `${name} ${action}`);
      return action === "deinit" ? asks("discard", [TREE]) : writesIf(/^(?:init|sync|install)$/.test(action));
    case "stash":
      return /^(?:list|show)$/.test(args[0] ?? "") ? {} : asks("stash", [TREE]);
    case "reset":
      return mayHave("--hard", "--merge", "--keep") ? asks("discard", [TREE], "reset --hard") : { writes: true };
    case "restore":
      return has("-S", "--staged") && !mayHave("-W", "--worktree")
        ? { writes: true }
        : asks("discard", paths(operands));
    case "clean":
      return has("-n", "--dry-run") && !has("-e") ? {} : asks("discard", operands.length > 0 ? paths(operands) : ["."]);
    case "checkout":
    case "switch": {
      const dashes = args.indexOf("--");
      if (name === "checkout" && dashes >= 0) return asks("discard", paths(args.slice(dashes + 1)), "checkout --");
      if (mayHave("-f", "--force", "--discard-changes", "-B", "-C", "-p", "--patch", "--pathspec-from-file")) {
        return asks("discard", [TREE], `${name} --force`);
      }
      const creates = has("-b", "-c", "--create", "--orphan");
      if (name === "switch" || creates || has("--detach", "--track") || operands.length === 0) {
        return { writes: true, rewrites: operands.length > 0 || !creates ? [TREE] : undefined };
      }
      if (operands.length === 1 && REVISION.test(action)) return { writes: true, rewrites: [TREE] };
      const namesPaths = operands.length > 1 || /^[.:]|\/$|\.[a-z]+$/i.test(action) || hasUnknown(action);
      if (!namesPaths) return asks("checkout", [TREE]);
      return asks("discard", paths(operands.slice(REVISION.test(action) ? 1 : 0)), "checkout --");
    }
    case "rm":
    case "mv":
      if (has("--cached")) return { writes: true };
      if (mayHave("-f", "--force")) return asks("discard", paths(operands));
      if (name === "rm" && has("-r")) return asks("deletion", paths(operands), "rm -r");
      return { writes: true, rewrites: paths(operands) };
    case "branch":
    case "tag":
      if (has("-D", "-M", "-C", "-f", "--force")) return asks("discard", undefined, `${name} -D`);
      if (has(...LISTING) || operands.length === 0) return writesIf(has("--unset-upstream", "--set-upstream-to"));
      return mayHoldOption(args) ? asks("discard", undefined, `${name} -D`) : { writes: true };
    case "worktree":
      if (action === "remove" || action === "prune") return asks("discard", undefined, `worktree ${action}`);
      return writesIf(action !== "list");
    case "reflog":
      return /^(?:expire|delete|drop)$/.test(action) ? asks("discard", undefined, `reflog ${action}`) : {};
    case "gc":
      return mayHave("--prune") ? asks("discard", undefined, "gc --prune") : { writes: true };
    case "prune":
    case "update-ref":
      return asks("discard");
    case "filter-branch":
    case "filter-repo":
    case "read-tree":
    case "checkout-index":
      return asks("discard", [TREE]);
    case "bisect":
    case "sparse-checkout":
      return /^(?:|log|list)$/.test(action) ? {} : { writes: true, rewrites: [TREE] };
    case "apply":
      return writesIf(has("--index", "--cached", "-3", "--3way"));
    case "hash-object":
      return writesIf(has("-w"));
    case "symbolic-ref":
      return writesIf(operands.length > 1 || has("-d", "--delete"));
    case "notes":
      return writesIf(!/^(?:|list|show)$/.test(action));
    case "config":
      return writesIf(
        has("--unset") || (operands.length > 1 && action !== "get" && !args.some((word) => word.startsWith("--get"))),
      );
    default:
      return WRITERS.has(name) ? { writes: true } : undefined;
  }
}

/** What a subcommand does. Nothing for one that only reads or is unknown: the sandbox keeps those from git's data. */
export function gitEffectOf([name = "", ...args]: Words): GitEffect | undefined {
  const wantsHelp = args.length === 1 && (args[0] === "--help" || args[0] === "-h");
  return wantsHelp || hasUnknown(name) ? undefined : effectOf(name, args);
}
