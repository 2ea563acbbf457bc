// From instruction files to their texts, with all that they import.
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { FileAccess, faultOf } from "../agents/file-access.js";
import { EncodingError, NAME_THE_ENCODING } from "../base/encoding.js";
import { isInside, personalPath, withHome } from "../base/paths.js";
import { clip, oneLine } from "../base/text.js";
import { SyntaxFault } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import type { Locations } from "../config/imports/locations.js";
import type { Config, Trust } from "../config/settings.js";
import { DEFAULTS } from "../policy/rulebook.js";
import type { Place } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import type { StatusEntry } from "../protocol/status.js";
import { isSecretFile } from "../secrets/names.js";
import type { InstructionFile } from "./choice.js";
import { importsIn } from "./imports.js";

const MOST_FILE_BYTES = 32 * 1024;
const MOST_HOPS = 5;
const MOST_IMPORTS = 200;
const RULE_FILE = /\.(mdc?|markdown)$/i;

export interface Instruction {
  /** As agents and people see its path. */
  name: string;
  path: string;
  real: string;
  text: string;
  /** Equal for texts that say the same. */
  key: string;
  /** Where it applies, in words, unless that is everywhere. */
  when?: string;
  matches?(path: string): boolean;
  /** Why `text` only says that it is missing. */
  fault?: string;
}

type Reach = Pick<Instruction, "when" | "matches">;

/** Copies that are kept for several tools often differ in their title, which is the file's name. */
const keyOf = (text: string): string =>
  text
    .replace(/^# *[\w.]+\.md\n/i, "")
    .replace(/\s+/g, " ")
    .trim();

export class InstructionReader {
  /** Files that are left out on purpose. Faults are in `notices`. */
  readonly leftOut: StatusEntry[] = [];
  readonly #access: FileAccess;
  readonly #place: Place;

  constructor(
    private readonly locations: Locations,
    config: Config,
    trust: Trust,
  ) {
    const { place, env } = locations.options;
    this.#place = place;
    this.#access = new FileAccess(place, env, trust, config);
  }

  get notices(): Notice[] {
    return this.#access.notices;
  }

  /** Each file is followed by what it imports. With `folder`, they apply there alone. */
  async read(files: InstructionFile[], folder?: string): Promise<Instruction[]> {
    const reach: Reach = { when: folder && `for all in ${personalPath(this.#place, folder)}/` };
    const read: Instruction[] = [];
    for (const file of files) {
      if (file.isRules) {
        for (const { path } of this.#access.filesIn(file, RULE_FILE))
          read.push(...(await this.#rule({ ...file, path }, reach)));
      } else if (file.override && statSync(file.override, { throwIfNoEntry: false })?.size) {
        this.#leaveOut(file, "AGENTS.override.md takes its place");
      } else read.push(...this.#withImports(file, this.#open(file, file, "this link"), reach));
    }
    return read;
  }

  /** The files that OpenCode's `instructions` names by path or glob. */
  async namedIn(imported: Config["imported"]): Promise<InstructionFile[]> {
    const files: InstructionFile[] = [];
    for (const { location, instructionFiles = [] } of imported) {
      for (const written of instructionFiles) {
        const skip = (why: string) =>
          this.notices.push({
            path: location.path,
            message: `The instructions ${oneLine(written)} are left out: ${why}.`,
          });
        const pattern = resolve(location.level, withHome(written, this.#place.home));
        const paths = /[*?{]/.test(written)
          ? await (await import("./walk.js")).filesMatching(pattern)
          : [pattern].filter(existsSync);
        if (/^https?:/i.test(written)) skip("addresses are not fetched");
        else if (paths.length === 0 && location.origin === "project") skip("there is no such file");
        // The user's config may name files of the project, which are then held to a project's limits.
        for (const path of paths)
          files.push({ ...location, path, ...(isInside(this.#place.root, path) && { origin: "project" }) });
      }
    }
    return files;
  }

  async #rule(file: Location, reach: Reach): Promise<Instruction[]> {
    const opened = this.#open(file, file, "this link");
    if (!opened || opened.fault) return this.#withImports(file, opened, reach);
    const { ruleOf, matcherOf } = await import("./rules.js");
    try {
      const rule = ruleOf(opened.text, file);
      const instruction = { ...opened, text: rule.body };
      if (rule.applies === "always") return this.#withImports(file, instruction, reach);
      if (rule.applies === "to files") {
        const scoped = {
          when: `for files that match ${oneLine(rule.globs.join(", "), 300)}`,
          matches: matcherOf(rule.globs, file),
        };
        return this.#withImports(file, instruction, scoped);
      }
      if (rule.applies === "on a topic") {
        const text = `Read this file before work on: ${rule.description}`;
        return [
          { ...opened, text, key: opened.real, when: reach.when ?? "named to agents, which read it when it applies" },
        ];
      }
      this.#leaveOut(file, "it has no globs, description or alwaysApply; mention it with @ to use it");
    } catch (error) {
      this.#access.refuse(file.path, error);
    }
    return [];
  }

  #withImports(top: Location, first: Instruction | undefined, reach: Reach): Instruction[] {
    const read = new Map<string, Instruction>();
    const visit = (instruction: Instruction | undefined, chain: Instruction[], origin: Location["origin"]): void => {
      if (!instruction?.text || read.has(instruction.real)) return;
      const { name, path, real, text } = instruction;
      if (Buffer.byteLength(text) > MOST_FILE_BYTES)
        this.notices.push({
          path,
          message: `Agents get ${MOST_FILE_BYTES / 1024} KB of it, and are told to read the rest.`,
        });
      const shown = clip(text, MOST_FILE_BYTES, `Read ${name} for the rest.`);
      read.set(real, { ...instruction, ...reach, text: shown, key: instruction.fault ? real : keyOf(text) });
      const way = [...chain, instruction];
      // Code that is imported has decorators, and no imports of this kind.
      const isProse = chain.length === 0 || /\.(mdc?|markdown|txt)$|\/[^./]+$/i.test(path);
      for (const { paths, line } of isProse && text.includes("@") ? importsIn(text) : []) {
        const skip = (why: string) =>
          this.notices.push({ path, line, message: `@${oneLine(paths[0] ?? "")} is not imported: ${why}.` });
        const target = this.#targetOf(paths, [
          dirname(path),
          dirname(real),
          ...(top.tool === "cursor" ? [top.level] : []),
        ]);
        const cycle = target ? way.findIndex((earlier) => earlier.real === realpathSync.native(target)) : -1;
        if (!target) {
          // `@types/node` and `@alice` are no mistakes.
          if (/^(\.{0,2}|~)\/.*\.\w+$|\.(mdc?|txt)$/i.test(paths[0] ?? "") && !paths[0]?.startsWith("/"))
            skip("there is no such file");
        } else if (cycle >= 0)
          skip(`that would be a cycle (${[...way.slice(cycle), way[cycle]].map((each) => each?.name).join(" → ")})`);
        else if (way.length > MOST_HOPS) skip(`imports go at most ${MOST_HOPS} deep`);
        else if (read.size > MOST_IMPORTS) return void skip(`a file may bring in ${MOST_IMPORTS} others`);
        else {
          // A file of the project has a project's rights, whoever imports it.
          const next = isInside(this.#place.root, target) && !isInside(dirname(top.path), target) ? "project" : origin;
          const holder = { path, origin: next };
          visit(
            this.#open({ ...top, path: target, origin: next }, holder, `the import @${oneLine(paths[0] ?? "")}`, line),
            way,
            next,
          );
        }
      }
    };
    visit(first, [], top.origin);
    return [...read.values()];
  }

  #targetOf(written: string[], folders: string[]): string | undefined {
    return folders
      .flatMap((folder) =>
        written.map((path) => resolve(folder, withHome(path.replaceAll("\\", "/"), this.#place.home))),
      )
      .find((path) => existsSync(path) && statSync(path).isFile());
  }

  /** The file's text, if `holder` may bring it in. */
  #open(
    file: Location,
    holder: Pick<Location, "path" | "origin">,
    what: string,
    line?: number,
  ): Instruction | undefined {
    const { path } = file;
    const name = personalPath(this.#place, path);
    let real = path;
    try {
      real = realpathSync.native(path);
      if (this.#isDenied(file, real)) throw new SyntaxFault("it may hold secrets, or a rule keeps it from agents");
      if (!this.#access.mayReach(holder, real, what, line)) return undefined;
      const text = this.#access.encodings.decode(real, this.#access.bytesAt(real));
      if (text.includes("\0")) throw new SyntaxFault("it is not text");
      return {
        name,
        path,
        real,
        key: real,
        text: text.replace(/\r\n?/g, "\n").trim(),
      };
    } catch (error) {
      if (!(error instanceof EncodingError))
        return void this.notices.push({ path, message: `Not loaded: ${faultOf(error)}.` });
      this.notices.push({ path, message: `Not loaded: it ${error.message}. ${NAME_THE_ENCODING}` });
      const text = `[Not loaded: it ${error.message}. Read it with read_file, naming its encoding.]`;
      return { name, path, real, key: real, text, fault: `it ${error.message}` };
    }
  }

  /** The defaults keep agents out of the user's folders, where the user's own instructions are. */
  #isDenied({ origin, tool }: Location, real: string): boolean {
    const { action, rule } = this.#access.policy.decide("read", real);
    const isOwn =
      origin === "user" && isInside(this.locations.ownFolderOf(tool) as string, real) && RULE_FILE.test(real);
    return action === "deny" && !(isOwn && rule?.source === DEFAULTS && !isSecretFile(real));
  }

  #leaveOut({ path }: Location, notLoaded: string): void {
    this.leftOut.push({ kind: "instructions", name: personalPath(this.#place, path), path, notLoaded });
  }
}
