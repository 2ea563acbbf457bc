import { LOCALHOST } from "../../protocol/jobs.js";
import { hasUnknown } from "../wildcard.js";
import { hasOption, isOption, operandsOf, subcommandPlaces, type Words, wordList } from "./words.js";

/** Why the defaults ask about a command, and whether it then needs the network. */
export const HAZARDS = {
  network: { reason: "This command uses the network.", network: true },
  install: { reason: "This command installs packages, which uses the network and runs their code.", network: true },
  deploy: { reason: "This command publishes, deploys or changes a remote system.", network: true },
  push: { reason: "This command pushes to a remote repository.", network: true },
  remote: { reason: "This command sets where the person's own fetches and pushes go.", network: false },
  commit: { reason: "This command makes or rewrites commits.", network: false },
  deletion: { reason: "This command deletes files in bulk.", network: false },
  discard: {
    reason: "This command can discard work, including that of the person and of other agents. Edit the files instead.",
    network: false,
  },
  checkout: {
    reason: "If this names a path, it discards the uncommitted work there. To change branch, use `git switch`.",
    network: false,
  },
  stash: {
    reason:
      "The stash is shared by every agent and worktree, so this can take away or mix up others' uncommitted work. " +
      "To see the original of a file, use `git diff` or `git show HEAD:path`.",
    network: false,
  },
} as const;

export interface Hazard {
  kind: keyof typeof HAZARDS;
  /** In the place of its kind's. */
  reason?: string;
  /** The words that make it so, as a pattern. */
  pattern: string;
  /** An "always" covers only this very command. */
  exact?: boolean;
}

type Subcommands = Partial<Record<Hazard["kind"], string>>;

const NODE: Subcommands = {
  install: "install,i,in,ci,clean-install,install-test,it,add,update,up,upgrade,dlx,create,global add,global upgrade",
  deploy: "publish,unpublish,deprecate,dist-tag,npm publish,deploy,release,run deploy,run release,run publish",
  network: "view,info,show,search,outdated,audit,login,adduser,whoami,ping",
};

/** Programs, and their subcommands by hazard. An empty list means the program itself. */
const PROGRAMS: Record<string, Subcommands> = {
  "curl wget http https xh aria2c ssh scp sftp ftp telnet nc ncat netcat socat ping dig nslookup traceroute whois nmap":
    {
      network: "",
    },
  "gh glab": { network: "" },
  "aws gcloud gsutil az doctl heroku fly flyctl vercel netlify railway ansible ansible-playbook kubectl": {
    deploy: "",
  },
  "npm pnpm yarn bun": NODE,
  "pip pipx pipenv poetry pdm uv conda mamba micromamba": {
    install: "install,download,add,sync,lock,update,upgrade,create,env create,pip install,pip sync,tool install",
    deploy: "publish",
  },
  uvx: { install: "" },
  twine: { deploy: "upload" },
  cargo: { install: "install,add,fetch,update,vendor", deploy: "publish,yank", network: "search,login" },
  rustup: { install: "install,update,toolchain install,component add,target add" },
  go: { install: "get,install,mod download,mod tidy" },
  "gem bundle composer": { install: "install,update,add,require", deploy: "push" },
  "deno dotnet": { install: "install,add,restore,tool install", deploy: "deploy,nuget push" },
  "apt apt-get dnf yum zypper apk brew snap": { install: "install,reinstall,add,update,upgrade,dist-upgrade" },
  playwright: { install: "install,install-deps" },
  "docker podman": {
    network: "pull,login,image pull,compose pull",
    deploy: "push,image push,compose push,stack deploy",
  },
  "terraform tofu pulumi": { network: "init,plan,preview,refresh", deploy: "apply,destroy,import,up" },
  helm: { network: "pull,repo add,repo update", deploy: "install,upgrade,uninstall,delete,rollback,push" },
  "wrangler firebase serverless sls cdk sam": { deploy: "deploy,publish,destroy,remove,pages deploy" },
};

/** Programs that run every target they are given. */
const TASK_RUNNERS = new Set(wordList("make just task rake mvn mvnw gradle gradlew"));
/** Their options that name a folder, a file or a module, which is no target. */
const FILE_OPTIONS = wordList("-C --directory -f --file -p -pl");
const DEPLOYING = /^(?:deploy|publish)(?:$|[-_:.])/;

let table: Map<string, Map<string, Hazard["kind"]>> | undefined;

function subcommandsOf(program: string): Map<string, Hazard["kind"]> | undefined {
  table ??= new Map(
    Object.entries(PROGRAMS).flatMap(([names, byKind]) => {
      const kinds = Object.entries(byKind) as [Hazard["kind"], string][];
      const subcommands = new Map(
        kinds.flatMap(([kind, list]) => list.split(",").map((each) => [each, kind] as const)),
      );
      return wordList(names).map((name) => [name, subcommands] as const);
    }),
  );
  return table.get(program.startsWith("pip3") ? "pip" : program);
}

/** Options that take no value, so that the word after one is the subcommand. */
const QUIET = /^(?:-[qs]|--quiet|--silent)$/;

function listedHazard(program: string, written: Words): Hazard | undefined {
  const subcommands = subcommandsOf(program);
  if (!subcommands) return undefined;
  const words = written.filter((word) => !QUIET.test(word));
  if (words.length <= 3 && words.at(-1) === "--help") return undefined;
  if (words.length === 2 && words[1] === "--version") return undefined;
  const whole = subcommands.get("");
  if (whole === "network") return { kind: whole, pattern: `${program} *` };
  if (whole) return { kind: whole, pattern: `${program} *`, exact: true };
  for (const at of subcommandPlaces(words)) {
    const [first = "", second = ""] = operandsOf(words.slice(at));
    const isScript = first === "run" || first === "run-script";
    const name = isScript || subcommands.has(`${first} ${second}`) ? `${first} ${second}` : first;
    const kind = subcommands.get(name) ?? (DEPLOYING.test(isScript ? second : first) ? "deploy" : undefined);
    if (kind) return { kind, pattern: `${program} ${name} *`, exact: at > 1 };
  }
  const isBare = words.slice(1).every((word) => isOption(word) && word !== "-v");
  const installs = isBare && (program === "yarn" || program === "bundle");
  return installs ? { kind: "install", pattern: program, exact: true } : undefined;
}

/** `npx` runs a package that is installed, unless it is told to fetch one. */
function runnerHazard(runner: string, args: Words): Hazard | undefined {
  const at = args.findIndex((word) => !isOption(word));
  const options = at < 0 ? args : args.slice(0, at);
  const fetches = hasOption(options, "-y", "--yes", "-p", "--package") || /.@|^create-/.test(args[at] ?? "");
  return fetches ? { kind: "install", pattern: `${runner} --yes *`, exact: true } : undefined;
}

const LOOPBACK = new RegExp(`^(?:https?://)?${LOCALHOST}(?::([^/@]+))?(?:/|$)`);
const NO_OWN_SERVER =
  "No job of this agent is running there, so this command uses the network. A server that it starts with background: true needs no approval.";
const CURL_VALUED = wordList(
  "-X --request -H --header -d --data --data-raw --data-binary --json -F --form -o --output -w --write-out " +
    "-u --user -m --max-time --connect-timeout --retry --retry-delay -b -c",
);

/** Whether it is a `curl` or `wget` that names only these ports of this machine. */
export function callsLoopback([program, ...args]: Words, ports: "all" | readonly number[]): boolean {
  if (program !== "curl" && program !== "wget") return false;
  const addresses = operandsOf(args, program === "curl" ? CURL_VALUED : ["-O", "-qO"]);
  return (
    addresses.length > 0 &&
    addresses.every((address) => {
      const match = LOOPBACK.exec(address);
      return match && (ports === "all" || ports.includes(Number(match[1])));
    })
  );
}

/** More named files than this is bulk deletion. */
const FEW_FILES = 10;

function deletesInBulk(program: string, args: Words): string | undefined {
  if (program === "find") return args.includes("-delete") ? "find * -delete" : undefined;
  if (program === "rsync") return args.some((word) => word.startsWith("--delete")) ? "rsync --delete *" : undefined;
  if (program !== "rm") return `${program} *`;
  if (hasOption(args, "-r", "-R", "--recursive")) return "rm -r *";
  return args.some(hasUnknown) || operandsOf(args).length > FEW_FILES ? "rm of many files" : undefined;
}

/** Whether it is `rm "$file"`: in quotes, a computed name is one name. `part` is how the line spells it. */
export function removesOneFile([program, ...args]: Words, part: string): boolean {
  const isOneName = operandsOf(args).length === 1 && /^rm (?:-f |-- )*"[^"@]*"(?: |$)/.test(part);
  return program === "rm" && isOneName && !hasOption(args, "-r", "-R", "--recursive");
}

const DELETERS = new Set(wordList("rm find rsync shred rimraf"));

/** The hazard of a command other than git. */
export function hazardOf(words: Words): Hazard | undefined {
  const [program = ""] = words;
  if (hasUnknown(program)) return undefined;
  if (program === "rsync" && operandsOf(words).some((word) => /^[^/]+:/.test(word))) {
    return { kind: "network", pattern: "rsync *:*", exact: true };
  }
  if (DELETERS.has(program)) {
    const pattern = deletesInBulk(program, words.slice(1));
    return pattern === undefined ? undefined : { kind: "deletion", pattern, exact: true };
  }
  if (program === "npx" || program === "bunx") return runnerHazard(program, words.slice(1));
  if (program === "npm" && words[1] === "exec") return runnerHazard("npm exec", words.slice(2));
  if (TASK_RUNNERS.has(program)) {
    const target = operandsOf(words, FILE_OPTIONS).find((word) => DEPLOYING.test(word));
    return target === undefined ? undefined : { kind: "deploy", pattern: `${program} ${target} *`, exact: true };
  }
  if (DEPLOYING.test(program)) return { kind: "deploy", pattern: `${program} *`, exact: true };
  const listed = listedHazard(program, words);
  return listed && callsLoopback(words, "all") ? { ...listed, reason: NO_OWN_SERVER } : listed;
}

/** Whether further arguments could make a hazard of `program subcommand`. */
export function mayBecomeHazard(program: string, subcommand: string): boolean {
  if (DELETERS.has(program) || TASK_RUNNERS.has(program) || subcommand.startsWith("run")) return true;
  return [...(subcommandsOf(program)?.keys() ?? [])].some((name) => name.startsWith(`${subcommand} `));
}
