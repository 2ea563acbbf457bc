// What a person has written for agents: some of it for every prompt, the rest for when an agent first works somewhere.

import { statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isInside } from "../base/paths.js";
import type { Locations } from "../config/imports/locations.js";
import type { Config, Trust } from "../config/settings.js";
import type { Scope } from "../policy/scope.js";
import type { Access, Facts } from "../protocol/calls.js";
import type { Notice } from "../protocol/events.js";
import type { StatusEntry } from "../protocol/status.js";
import type { Caller } from "../tools/tool.js";
import { filesOfFolder, filesOfUser } from "./choice.js";
import { FOREIGN_FOLDER, pathsOf } from "./folders.js";
import type { Instruction, InstructionReader } from "./reader.js";

/** Of all that goes into every request. */
const MOST_BYTES_AT_START = 128 * 1024;

const sectionOf = ({ name, text }: Instruction): string => `# ${name}\n${text}`;

export class Instructions {
  #atStart: Instruction[] = [];
  /** Those of the user and of the folders down to the current one, for certain files only. */
  #scoped: Instruction[] = [];
  readonly #leftOut: StatusEntry[] = [];
  /** By folder, for those that are not on the way to the current one. */
  readonly #nested = new Map<string, Promise<Instruction[]>>();
  /** For each agent, by its `key`, the name under which it was sent a text. */
  readonly #sent = new WeakMap<Caller, Map<string, string>>();
  /** Folders, from the root, for whose files there are no instructions. */
  readonly #bare = new Set<string>();
  #reader: InstructionReader | undefined;

  private constructor(
    private readonly locations: Locations,
    private readonly config: Config,
    private readonly trust: Trust,
  ) {}

  static async load(locations: Locations, config: Config, trust: Trust): Promise<Instructions> {
    const instructions = new Instructions(locations, config, trust);
    await instructions.#loadStart();
    return instructions;
  }

  get notices(): readonly Notice[] {
    return this.#reader?.notices ?? [];
  }

  /** For the system prompt. A file that `scope` may not read is left out. */
  sections({ root, policy }: Scope): string[] {
    return this.#atStart
      .filter(({ real }) => !isInside(root, real) || policy.decide("read", real).action !== "deny")
      .map(sectionOf);
  }

  /** Tells an agent what applies where it has just worked and is new to it. Gives the notices that came of reading. */
  async deliver(caller: Caller, accesses: readonly Access[], facts?: Facts): Promise<Notice[]> {
    const { root } = this.locations.options.place;
    const known = this.notices.length;
    const [read, another] = facts?.read ?? [];
    const folder =
      read && !another && accesses.length === 1 && accesses[0]?.subject.endsWith(read.path) && dirname(read.path);
    // Most calls read one more file in a folder that has nothing to tell.
    if (folder && this.#bare.has(folder)) return [];
    for (const own of pathsOf(accesses, facts, caller.scope, this.locations.listing)) {
      if (!isInside(caller.scope.root, own)) continue;
      // A worktree is a copy of the checkout, whose files the person vouches for.
      const path = join(root, relative(caller.scope.root, own));
      const nested = await Promise.all(this.#foldersTo(path).map((folder) => this.#inFolder(folder)));
      const candidates = [...this.#scoped, ...nested.flat()];
      if (folder && candidates.length === 0 && !FOREIGN_FOLDER.test(basename(path))) this.#bare.add(folder);
      for (const instruction of candidates) if (instruction.matches?.(path) ?? true) this.#send(caller, instruction);
    }
    return this.notices.slice(known);
  }

  /** `deep` also looks through the whole tree for nested files. */
  async status(deep: boolean): Promise<StatusEntry[]> {
    const { levels, options } = this.locations;
    const folders = deep ? (await import("./walk.js")).walk(options.place.root).folders : [];
    const nested: Instruction[] = [];
    for (const folder of folders) if (!levels.includes(folder)) nested.push(...(await this.#inFolder(folder)));
    const entryOf = ({ name, path, when: detail, fault: notLoaded }: Instruction): StatusEntry => ({
      kind: "instructions",
      name,
      path,
      detail,
      notLoaded,
    });
    return [
      ...[...this.#atStart, ...this.#scoped, ...nested].map(entryOf),
      ...this.#leftOut,
      ...(this.#reader?.leftOut ?? []),
    ];
  }

  async #loadStart(): Promise<void> {
    const { locations, config } = this;
    const levels = locations.levels.toReversed();
    const files = [
      ...filesOfUser(locations, config),
      ...levels.flatMap((level) => filesOfFolder(locations, config, level, true)),
    ];
    const further = config.imported.filter(({ instructionFiles }) => instructionFiles?.length);
    if (files.length + further.length === 0) return;
    const reader = await this.#loadReader();
    const all = await reader.read([...files, ...(await reader.namedIn(further))]);
    this.#scoped = all.filter(({ matches }) => matches);
    const always = this.#distinct(all.filter(({ matches }) => !matches));
    // The nearest files are kept when there is too much.
    let room = MOST_BYTES_AT_START;
    for (const instruction of always.toReversed()) {
      room -= Buffer.byteLength(instruction.text);
      if (room >= 0) continue;
      room += Buffer.byteLength(instruction.text);
      instruction.text = "[Left out for lack of room. Read it if it bears on your task.]";
      instruction.fault = `instructions may take ${MOST_BYTES_AT_START / 1024} KB in all`;
      reader.notices.push({ path: instruction.path, message: `Left out of the prompt: ${instruction.fault}.` });
    }
    this.#atStart = always;
  }

  /** Of equal texts the last is kept, which is the one that weighs most. */
  #distinct(instructions: Instruction[]): Instruction[] {
    const byKey = new Map(instructions.map((instruction) => [instruction.key, instruction]));
    return instructions.filter((instruction) => {
      const kept = byKey.get(instruction.key) as Instruction;
      const { name, path } = instruction;
      if (kept.path !== path)
        this.#leftOut.push({ kind: "instructions", name, path, detail: `sent as ${kept.name}, which says the same` });
      return kept === instruction;
    });
  }

  async #loadReader(): Promise<InstructionReader> {
    const { InstructionReader } = await import("./reader.js");
    this.#reader ??= new InstructionReader(this.locations, this.config, this.trust);
    return this.#reader;
  }

  /** The folders that `path` is or lies in, other than those whose files were read at the start. */
  #foldersTo(path: string): string[] {
    const { root, cwd } = this.locations.options.place;
    const folders: string[] = [];
    let folder = root;
    for (const part of relative(root, path).split("/")) {
      if (FOREIGN_FOLDER.test(part)) return folders;
      folder = join(folder, part);
      if (!isInside(folder, cwd) && (folder !== path || isFolder(path))) folders.push(folder);
    }
    return folders;
  }

  #inFolder(folder: string): Promise<Instruction[]> {
    const read = async (): Promise<Instruction[]> => {
      const files = filesOfFolder(this.locations, this.config, folder, false);
      return files.length > 0 ? (await this.#loadReader()).read(files, folder) : [];
    };
    const reading = this.#nested.get(folder) ?? read();
    this.#nested.set(folder, reading);
    return reading;
  }

  #send(caller: Caller, instruction: Instruction): void {
    const { key, name, when, text } = instruction;
    if (this.#atStart.some((sent) => sent.key === key)) return;
    const sent = this.#sent.get(caller) ?? new Map<string, string>();
    this.#sent.set(caller, sent);
    const first = sent.get(key) ?? name;
    sent.set(key, first);
    const says = first === name ? `:\n${text}` : `, are the same as those of ${first}.`;
    caller.note(`instructions of ${name}`, `The person's instructions in ${name}, ${when}${says}`);
  }
}

function isFolder(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
  } catch {
    return false;
  }
}
