import { resolve } from "node:path";
import { forEachChild, parse, type Redirection, type Command as SimpleCommand, type SyntaxNode } from "unbash";
import { isInside, withHome } from "../../base/paths.js";
import type { Place } from "../rules.js";
import { ANY_WORD, ANYTHING, hasUnknown } from "../wildcard.js";
import { Command, isBookkeeping, steers } from "./command.js";
import { TREE } from "./git.js";
import { gitRuns } from "./git-runs.js";
import { callsLoopback, removesOneFile } from "./hazards.js";
import { filesOf, pathWordsOf } from "./operands.js";
import { removesOwnTemp } from "./own-temp.js";
import { operandsOf, partsValue, type Words, wordValue } from "./words.js";
import { wrappingOf } from "./wrappers.js";

export const MAX_LINE_LENGTH = 100_000;
/** Of substitutions, subshells, blocks and commands that run commands, together. */
export const MAX_NESTING = 40;
/** Characters in all the commands and paths that a line stands for, which can be far more than it holds. */
const MAX_EXPANSION = 30 * MAX_LINE_LENGTH;

export interface FileUse {
  key: "read" | "edit";
  path: string;
  /**
   * A `guess` is where the path would lead if no `cd` had worked, or what is known of a computed one.
   * A `word` only looks like a path.
   */
  how: "redirection" | "operand" | "git" | "guess" | "word";
  part: string;
}

/** All that a shell line would do, as far as its text shows. */
export interface Line {
  commands: Command[];
  files: FileUse[];
  syntaxError?: string;
}

/** What standard input holds, where the line spells it out. */
type Input = string | undefined;

function inputOf(redirect: Redirection, earlier: Input): Input {
  if (redirect.type === "HereString") return redirect.target && wordValue(redirect.target);
  if (redirect.type !== "HereDoc") return redirect.operator === "<" ? undefined : earlier;
  const { parts, text } = redirect.body;
  if (parts) return partsValue(parts, false);
  return redirect.delimiter?.quoted ? text : text.replace(/\\([$`\\])/g, "$1");
}

function outputOf([name, ...args]: Words, input: Input): Input {
  if (name === "cat") return args.length === 0 ? input : undefined;
  if (name !== "echo" && name !== "printf") return undefined;
  const isFormat = (word: string, at: number) => at === 0 && /^(?:-[neE]+|%s(?:\\n)?)$/.test(word);
  const text = args
    .filter((word, at) => !isFormat(word, at))
    .join(" ")
    .replaceAll("\\n", "\n");
  // Other escapes and formats can spell anything.
  return /[\\%]/.test(text) ? `${text}\n${ANYTHING}` : text;
}

class Reader {
  readonly line: Line = { commands: [], files: [] };
  #folder: string;
  #previousFolder: string;
  #expansion = 0;
  #source = "";
  #via: Command | undefined;
  #input: Input;
  /** The last simple command, and its input. */
  #last: [Words, Input] = [[], undefined];
  #depth = 0;
  #hasBackgroundJob = false;
  /** The loops and functions around the command at hand. */
  #repeaters = 0;

  constructor(private readonly place: Place) {
    this.#folder = place.cwd;
    this.#previousFolder = place.cwd;
  }

  script(source: string, via?: Command): void {
    const [outer, outerVia] = [this.#source, this.#via];
    // What an expansion adds to shell source can be any command at all.
    const isComputed = hasUnknown(source);
    this.#source = isComputed ? source.replaceAll(ANYTHING, "$_").replaceAll(ANY_WORD, "$_") : source;
    this.#via = via;
    this.#visit(parse(this.#spend(this.#source)));
    if (isComputed) this.line.commands.push(new Command([ANYTHING], via?.part ?? source, via));
    this.#source = outer;
    this.#via = outerVia;
  }

  readonly #visit = (node: SyntaxNode): void => {
    switch (node.type) {
      case "Command":
        this.#simple(node);
        return;
      case "Redirect":
        this.#redirect(node, this.#source.slice(node.pos, node.end));
        break;
      case "Statement":
        forEachChild(node, this.#visit);
        if (node.background) this.#hasBackgroundJob = true;
        return;
      case "For":
      case "ArithmeticFor":
      case "Select":
      case "While":
      case "Function":
        this.#repeaters++;
        forEachChild(node, this.#visit);
        this.#repeaters--;
        return;
      case "Pipeline":
        this.#pipeline(node.commands);
        return;
      case "Script": {
        this.line.syntaxError ??= node.errors?.[0]?.message;
        const outer = this.#source;
        this.#source = node.source ?? outer;
        this.#nested(node);
        this.#source = outer;
        return;
      }
      case "CompoundList":
        this.#nested(node);
        return;
      case "Subshell":
      case "CommandExpansion":
      case "ProcessSubstitution": {
        const start = this.#folder;
        forEachChild(node, this.#visit);
        this.#folder = start;
        return;
      }
      case "Redirected":
        // The redirections come first, in the folder that the block starts in.
        for (const redirect of node.redirects) this.#visit(redirect);
        this.#visit(node.command);
        return;
    }
    forEachChild(node, this.#visit);
  };

  #nested(node: SyntaxNode): void {
    this.#descend();
    forEachChild(node, this.#visit);
    this.#depth--;
  }

  #descend(): void {
    if (++this.#depth > MAX_NESTING) throw new RangeError("The line nests too deeply.");
  }

  #spend(text: string): string {
    this.#expansion += text.length;
    if (this.#expansion > MAX_EXPANSION) throw new RangeError("The line stands for too much.");
    return text;
  }

  #pipeline(stages: readonly SyntaxNode[]): void {
    const start = this.#folder;
    let piped: Input;
    for (const stage of stages) {
      this.#input = stage.type === "Command" ? piped : undefined;
      this.#visit(stage);
      piped = stage.type === "Command" ? outputOf(...this.#last) : undefined;
      if (stages.length > 1) this.#folder = start;
    }
  }

  #simple(node: SimpleCommand): void {
    const part = this.#source.slice(node.pos, node.end);
    const words: string[] = [];
    let input = this.#input;
    this.#input = undefined;
    forEachChild(node, (child) => {
      if (child.type === "Word" || child.type === "Assignment") words.push(wordValue(child));
      else if (child.type === "Redirect" || child.type === "HereDoc" || child.type === "HereString") {
        input = inputOf(child, input);
        if (child.type === "Redirect") this.#redirect(child, part);
      }
      forEachChild(child, this.#visit);
    });
    // A variable that steers the commands after it is judged like a command.
    if (node.name || words.some(steers)) this.#run(words, part, this.#via, input);
    this.#last = [words, input];
  }

  #run(written: Words, part: string, via: Command | undefined, input: Input): Command {
    const command = new Command(written, part, via);
    const { words, git } = command;
    for (const text of command.texts) this.#spend(text);
    if (command.hazard && this.#isHarmlessHere(command)) command.hazard = undefined;
    this.line.commands.push(command);
    if (!hasUnknown(this.#folder)) {
      for (const word of pathWordsOf(written, words)) {
        this.line.files.push({ key: "read", path: this.#resolve(this.#folder, word), how: "word", part });
      }
    }
    if (/^(?:cd|pushd|popd)$/.test(command.name)) {
      const [folder = command.name === "cd" ? "~" : "-"] = operandsOf(words.slice(1));
      this.#enter(folder);
      command.transparent = true;
      return command;
    }
    command.transparent = isBookkeeping(command);
    const start = this.#folder;
    for (const folder of git?.folders ?? []) this.#enter(folder);
    for (const path of command.effect?.rewrites ?? []) this.#use("edit", path, "git", part);
    const files = filesOf(words);
    for (const path of files?.read ?? []) this.#use("read", path, "operand", part);
    for (const path of files?.edit ?? []) this.#use("edit", path, "operand", part);

    const wrapping = git ? { inner: gitRuns(git) } : wrappingOf(words, input);
    if (!wrapping) return command;
    command.transparent = wrapping.transparent === true && wrapping.inner.length > 0;
    this.#descend();
    for (const inner of wrapping.inner) {
      if ("source" in inner) this.script(inner.source, command);
      else {
        if (inner.folder) this.#enter(inner.folder);
        const ran = this.#run(inner.words, part, command, input);
        if (inner.transparent) ran.transparent = true;
      }
    }
    this.#depth--;
    if (!/^(?:eval|command|builtin)$/.test(command.name)) this.#folder = start;
    return command;
  }

  /** What only the rest of the line can tell about a command that looks like a hazard. */
  #isHarmlessHere({ words, part, via }: Command): boolean {
    // A server that the line itself starts answers on the sandbox's own loopback, with no network.
    if (callsLoopback(words, this.#hasBackgroundJob ? "all" : (this.place.ownPorts ?? []))) return true;
    if (!via && removesOwnTemp(words, this.place)) return true;
    const runsOnce = this.#repeaters === 0 && (!via || (via.name === "trap" && !via.via));
    return runsOnce && removesOneFile(words, part);
  }

  #redirect({ operator, target }: SyntaxNode & { type: "Redirect" }, part: string): void {
    const path = target ? wordValue(target) : "";
    if (path === "" || (operator.endsWith("&") && /^\d*-?$/.test(path))) return;
    if (operator[0] === "<") this.#use("read", path, "redirection", part);
    if (operator.includes(">")) this.#use("edit", path, "redirection", part);
  }

  #resolve(folder: string, path: string): string {
    return this.#spend(resolve(folder, withHome(path, this.place.home)));
  }

  #enter(folder: string): void {
    const next = folder === "-" ? this.#previousFolder : this.#resolve(this.#folder, folder);
    this.#previousFolder = this.#folder;
    this.#folder = next;
  }

  #use(key: FileUse["key"], written: string, how: FileUse["how"], part: string): void {
    const { root, cwd } = this.place;
    const { files } = this.line;
    const folder = this.#folder;
    const path = this.#resolve(folder, written);
    if (how === "git") {
      const tree = isInside(root, folder) ? root : folder;
      files.push({ key, path: written === TREE || hasUnknown(path) ? tree : path, how, part });
      return;
    }
    const isSure = !hasUnknown(written.charAt(0)) && !hasUnknown(folder);
    files.push({ key, path, how: isSure ? how : "guess", part });
    if (folder !== cwd) files.push({ key, path: this.#resolve(cwd, written), how: "guess", part });
  }
}

/** Nothing, for a line that nests or expands beyond the limits. */
export function readLine(source: string, place: Place): Line | undefined {
  const reader = new Reader(place);
  try {
    reader.script(source);
  } catch (error) {
    // A long enough chain of operators overflows the stack, which throws the same.
    if (error instanceof RangeError) return undefined;
    throw error;
  }
  return reader.line.syntaxError?.includes("nesting") ? undefined : reader.line;
}
