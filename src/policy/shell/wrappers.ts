import { quoted } from "../../base/shell-quote.js";
import { ANY_WORD, ANYTHING } from "../wildcard.js";
import { hasOption, operandsOf, subcommandPlaces, type Words, wordList } from "./words.js";

/** Something that a command runs: another command, or shell source. A catch-all rule skips a `transparent` one. */
export type Inner = { words: Words; folder?: string; transparent?: boolean } | { source: string };

export interface Wrapping {
  inner: Inner[];
  /** It does nothing but run them, so a catch-all rule has nothing to say about it. */
  transparent?: boolean;
}

interface Prefix {
  /** The options that take a value. */
  valued?: string;
  /** How many operands come before the command. */
  skips?: number;
  /** The options whose value is shell source. */
  source?: string;
  /** The options whose value is the folder to run in. */
  folder?: string;
  /** The words of which one stands just before the command, whatever comes earlier. */
  after?: string;
  transparent?: boolean;
}

const SUDO = { valued: "-u --user -g --group -p --prompt -C -h --host -R -T -U -r -t", folder: "-D --chdir" };
const NPX = { valued: "-p --package -w --workspace --prefix --registry --cache", source: "-c --call" };
const UV = {
  valued: "--with --python -p --project --package --extra --group --env-file --from",
  folder: "--directory",
};
const CONDA = { valued: "-n --name -p --prefix", folder: "--cwd" };
const TIMEOUT = { valued: "-s --signal -k --kill-after", skips: 1, transparent: true };

/** Commands whose remaining words are a command. */
const PREFIXES: Record<string, Prefix> = {
  env: { valued: "-u --unset -a --argv0", source: "-S --split-string", folder: "-C --chdir", transparent: true },
  timeout: TIMEOUT,
  gtimeout: TIMEOUT,
  nice: { valued: "-n --adjustment", transparent: true },
  ionice: { valued: "-c --class -n --classdata", transparent: true },
  time: { valued: "-f --format -o --output", transparent: true },
  stdbuf: { valued: "-i -o -e --input --output --error", transparent: true },
  exec: { valued: "-a", transparent: true },
  command: { transparent: true },
  builtin: { transparent: true },
  nohup: { transparent: true },
  setsid: { transparent: true },
  xargs: {
    valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars",
    transparent: true,
  },
  sudo: SUDO,
  doas: SUDO,
  su: { valued: "-s --shell -g", skips: 1, source: "-c --command" },
  runuser: { valued: "-u --user -g", source: "-c --command" },
  flock: { valued: "-w --timeout -E", skips: 1, source: "-c --command" },
  script: { skips: 1, source: "-c --command" },
  chroot: { skips: 1 },
  taskset: { skips: 1 },
  chrt: { skips: 1 },
  strace: { valued: "-o -e -s -p -u -E -P" },
  ltrace: { valued: "-o -e -s -p -u" },
  dotenv: { valued: "-e -v -f" },
  "nix develop": { after: "-c --command" },
  "nix shell": { after: "-c --command" },
  "direnv exec": { skips: 1 },
  "rustup run": { skips: 1 },
  "conda run": CONDA,
  "mamba run": CONDA,
  "micromamba run": CONDA,
  ...Object.fromEntries(
    ["mise exec", "mise x", "dotenvx run", "doppler run", "op run"].map((name) => [name, { after: "--" }]),
  ),
  watch: { valued: "-n --interval" },
  parallel: { valued: "-j --jobs -n -N -a -I" },
  "xvfb-run": { valued: "-s --server-args -n -f -e" },
  npx: NPX,
  bunx: NPX,
  pnpx: NPX,
  uvx: UV,
  "npm exec": NPX,
  "npm x": NPX,
  "uv run": UV,
  ...Object.fromEntries(
    [
      ...wordList("busybox unshare unbuffer chronic caffeinate valgrind fakeroot cross-env corepack"),
      ..."pnpm exec,pnpm dlx,yarn exec,yarn dlx,bun x,bundle exec,poetry run,pipenv run,pdm run,pipx run".split(","),
      ..."asdf exec,pyenv exec,rbenv exec,hatch run,pixi run".split(","),
    ].map((name) => [name, {}]),
  ),
};

const SHELLS = new Set(wordList("sh bash dash zsh ksh mksh ash fish"));
const RUNNERS = new Set(Object.keys(PREFIXES).map((name) => name.replace(/ .*/, "")));
const STANDARD_INPUT = /^(?:-|\/dev\/stdin|\/dev\/fd\/0)$/;

function afterPrefix(args: Words, { valued = "", skips = 0, source = "", folder = "" }: Prefix): Inner[] {
  const takesValue = wordList(`${valued} ${source} ${folder}`).filter(Boolean);
  let into: string | undefined;
  let skipped = 0;
  let at = 0;
  for (; at < args.length; at++) {
    const word = args[at] ?? "";
    if (word[0] !== "-") {
      if (skipped++ < skips) continue;
      break;
    }
    const isLong = word[1] === "-";
    const letter = isLong ? -1 : [...word].findIndex((each) => takesValue.includes(`-${each}`));
    const [long = ""] = word.split("=");
    const option = isLong ? takesValue.find((each) => long.length > 3 && each.startsWith(long)) : `-${word[letter]}`;
    if (!option || !takesValue.includes(option)) continue;
    const value = word.slice(isLong ? long.length + 1 : letter + 1) || (args[++at] ?? "");
    if (wordList(source).includes(option)) return [{ source: [value, ...args.slice(at + 1).map(quoted)].join(" ") }];
    if (wordList(folder).includes(option)) into = value;
  }
  // An unquoted expansion among the options could bring a command of its own.
  const hidden: Inner[] = args.slice(0, at).some((word) => word.includes(ANYTHING)) ? [{ words: [ANYTHING] }] : [];
  return at < args.length ? [{ words: args.slice(at), folder: into }, ...hidden] : hidden;
}

function shellRuns(args: Words, input: string | undefined): Wrapping {
  const takesValue = (word = "") => /^(?:[-+][a-z]*o[a-z]*|--rcfile|--init-file)$/i.test(word);
  const at = args.findIndex((word, place) => !/^[-+]./.test(word) && !takesValue(args[place - 1]));
  const options = at < 0 ? args : args.slice(0, at);
  const operand = args[at];
  if (hasOption(options, "--version", "--help") || options.includes("-n")) return { inner: [] };
  if (hasOption(options, "-c")) return { inner: [{ source: operand ?? "" }], transparent: true };
  if (operand !== undefined && !hasOption(options, "-s") && !STANDARD_INPUT.test(operand)) {
    return { inner: [{ words: args.slice(at), transparent: true }] };
  }
  return { inner: [{ source: input ?? ANYTHING }] };
}

function findRuns(args: Words): Inner[] {
  const inner: Inner[] = [];
  for (let at = 0; at < args.length; at++) {
    if (!/^-(?:exec|ok)(?:dir)?$/.test(args[at] ?? "")) continue;
    const start = at + 1;
    while (at < args.length && args[at] !== ";" && !(args[at] === "+" && args[at - 1] === "{}")) at++;
    inner.push({ words: args.slice(start, at).map((word) => word.replaceAll("{}", ANY_WORD)) });
  }
  return inner;
}

function xargsRuns(args: Words, inner: Inner): Inner {
  if (!("words" in inner)) return inner;
  const options = args.slice(0, args.length - inner.words.length).join(" ");
  const replaces = /(?:^| )(?:-[0rt]*I ?(\S+)|-i(\S*)|--replace=?(\S*))/.exec(options);
  if (!replaces) return { words: [...inner.words, ANYTHING] };
  const placeholder = replaces[1] || replaces[2] || replaces[3] || "{}";
  return { words: inner.words.map((word) => word.replaceAll(placeholder, ANY_WORD)) };
}

function prefixRuns(name: string, args: Words, prefix: Prefix): Wrapping {
  const { transparent, after } = prefix;
  if (after) {
    const at = args.findIndex((word) => wordList(after).includes(word));
    return { inner: at < 0 ? [] : [{ words: args.slice(at + 1) }] };
  }
  const inner = afterPrefix(args, prefix);
  if (name === "command" && /^-p?[vV]$/.test(args[0] ?? "")) return { inner: [] };
  if (name === "xargs") return { inner: inner.map((each) => xargsRuns(args, each)), transparent };
  if (name !== "watch" && name !== "parallel") return { inner, transparent };
  // These two hand their words to a shell.
  const sourceOf = (words: Words) => (name === "watch" ? words.join(" ") : `${words.join(" ").split(" :::")[0]} $@`);
  return { inner: inner.map((each) => ("words" in each ? { source: sourceOf(each.words) } : each)) };
}

function pythonRuns(args: Words): Wrapping | undefined {
  const at = args.indexOf("-m");
  const isOwnOption = at >= 0 && operandsOf(args.slice(0, at), ["-W", "-X"]).length === 0;
  return isOwnOption ? { inner: [{ words: args.slice(at + 1), transparent: true }] } : undefined;
}

/** What a command runs in its turn. `input` is its standard input, where the line spells that out. */
export function wrappingOf(words: Words, input: string | undefined): Wrapping | undefined {
  const [name = ""] = words;
  if (Object.hasOwn(PREFIXES, name)) return prefixRuns(name, words.slice(1), PREFIXES[name] ?? {});
  if (SHELLS.has(name) || name === "source" || name === ".") return shellRuns(words.slice(1), input);
  if (name === "yarn" && words[1] === "workspace" && words.length > 3) {
    return { inner: [{ words: [name, ...words.slice(3)], transparent: true }] };
  }
  if (RUNNERS.has(name)) {
    const at = subcommandPlaces(words).find((place) => Object.hasOwn(PREFIXES, `${name} ${words[place]}`));
    return at === undefined ? undefined : prefixRuns(name, words.slice(at + 1), PREFIXES[`${name} ${words[at]}`] ?? {});
  }
  switch (name) {
    case "eval":
      return { inner: [{ source: words.slice(words[1] === "--" ? 2 : 1).join(" ") }], transparent: true };
    case "trap": {
      const [source = "", signal] = operandsOf(words.slice(1));
      return { inner: signal === undefined ? [] : [{ source }] };
    }
    case "alias":
      return {
        inner: words.flatMap((word) => (word.includes("=") ? [{ source: `${word.replace(/^[^=]*=/, "")} $@` }] : [])),
      };
    case "find":
      return { inner: findRuns(words) };
    default:
      return /^python[\d.]*$/.test(name) ? pythonRuns(words.slice(1)) : undefined;
  }
}
