// Git keeps a branch's upstream beside the settings that run programs, and saves that file by replacing it, which no
// mount allows. So a line of everyday git commands may write it, and all but harmless changes are taken back.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { isLocked, lockNew } from "../../base/lock.js";
import { isInside } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import type { Git } from "../../files/git.js";
import { type RevertedChange, setAside } from "../guard.js";
import { startKeeper } from "../keeper.js";
import { existing } from "../mounts.js";

const HARMLESS =
  /^(branch\..+\.(merge|rebase|description)|remote\..+\.(fetch|tagopt|prune)|submodule\..+\.active|user\.(name|email)|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|core\.(autocrlf|eol|filemode|quotepath)|init\.defaultbranch|(advice|color)\..+)$/i;
const ADDRESS = /^(branch\..+\.(remote|pushremote)|(remote|submodule)\..+\.url)$/i;

/** Whether a setting runs no program. A repository that an agent can write has hooks, so no address may lead to one. */
export function isHarmlessSetting(key: string, value: string, root: string): boolean {
  if (!ADDRESS.test(key)) return HARMLESS.test(key);
  if (/^(https?|ssh|git):\/\/\w|^(\w[\w.-]*@)?\w[\w.-]*:(?!:|\/\/)/.test(value)) return true;
  // The name of a remote.
  if (/^branch/i.test(key) && /^[\w.-]+$/.test(value)) return value === "." || !look(join(root, value));
  const path = resolve(root, value.replace(/^file:\/\//, ""));
  return (
    /^(file:\/\/)?(\/|\.\.\/)/.test(value) && !isInside(root, path) && !isInside(root, existing(path)?.path ?? path)
  );
}

interface ConfigRecord {
  root: string;
  path: string;
  /** Its bytes before the command, as Latin-1. */
  text: string;
  mode: number;
}

// Puts the old file back. The command dies a moment after Retinue, so it looks twice.
const KEEPER = `
  putBack() {
    [ -f "$2" ] || exit
    [ "$(find "$1" -prune -type f -links 1)" ] && cmp -s "$1" "$2" && return
    mkdir -p "$3" && mv "$1" "$(mktemp -d "$3/made-XXXXXX")"
    (umask "$4"; set -C; cat "$2" >"$1")
  }
  putBack "$@"; sleep 1; putBack "$@" && rm "$5" "$2"`;

export class ConfigGuard {
  readonly #notes: string;
  readonly #locks: string;
  readonly #keepIn: string;

  constructor(
    private readonly git: Git,
    home: string,
  ) {
    this.#notes = join(home, "git-config");
    this.#locks = join(home, "locks");
    this.#keepIn = join(home, "set-aside");
  }

  /**
   * Returns the function that checks the file once the command is gone. A mount is lost when another command replaces
   * the file, so it is also checked where it was not opened. If it was, a keeper stands by for a kill, and a note on
   * disk lets `tidy` check it if the keeper dies too.
   */
  hold(root: string, path: string, isOpen: boolean): () => Promise<RevertedChange[]> {
    const stats = look(path);
    if (!stats?.isFile()) return async () => [];
    // While another command has it open, the file may hold what that one will not be allowed to keep.
    const text = this.#read().find(({ record }) => record.path === path)?.record.text ?? readFileSync(path, "latin1");
    const record: ConfigRecord = { root, path, text, mode: stats.mode };
    if (!isOpen) return () => this.#check(record);
    const id = randomUUID();
    const unlock = lockNew(this.#locks, id);
    mkdirSync(this.#notes, { recursive: true });
    const note = join(this.#notes, id);
    writeFileSync(`${note}.old`, text, { encoding: "latin1", mode: 0o600 });
    writeFileSync(note, JSON.stringify(record), { mode: 0o600 });
    const umask = (~stats.mode & 0o777).toString(8);
    const dismiss = startKeeper(KEEPER, [path, `${note}.old`, this.#keepIn, umask, note]);
    return async () => {
      let isChecked = false;
      try {
        const reverted = await this.#check(record);
        isChecked = true;
        this.#forget(id);
        return reverted;
      } finally {
        dismiss(isChecked);
        unlock();
      }
    };
  }

  async tidy(): Promise<RevertedChange[]> {
    const reverted: RevertedChange[] = [];
    for (const { id, record } of this.#read()) {
      if (isLocked(this.#locks, id) || !existsSync(join(this.#notes, id))) continue;
      reverted.push(...(await this.#check(record)));
      this.#forget(id);
    }
    return reverted;
  }

  #read(): { id: string; record: ConfigRecord }[] {
    const ids = existsSync(this.#notes) ? readdirSync(this.#notes).filter((name) => !name.endsWith(".old")) : [];
    return ids.flatMap((id) => {
      try {
        return { id, record: JSON.parse(readFileSync(join(this.#notes, id), "utf8")) };
      } catch {
        // It has just been removed, or was cut off before its command began.
        return [];
      }
    });
  }

  #forget(id: string): void {
    for (const name of [id, `${id}.old`]) rmSync(join(this.#notes, name), { force: true });
  }

  async #check({ root, path, text, mode }: ConfigRecord): Promise<RevertedChange[]> {
    if (!look(join(path, ".."))) return [];
    const stats = look(path);
    // Through a second name, a later command could change it.
    const now = stats?.isFile() && stats.nlink === 1 ? readFileSync(path, "latin1") : undefined;
    if (now === text || (now !== undefined && (await this.#isHarmless(text, now, root)))) return [];
    const keptAt = stats && setAside(path, this.#keepIn);
    const draft = `${path}.${randomUUID()}`;
    writeFileSync(draft, text, { encoding: "latin1", mode, flag: "wx" });
    renameSync(draft, path);
    return [{ path, keptAt }];
  }

  async #isHarmless(before: string, after: string, root: string): Promise<boolean> {
    const list = (text: string) =>
      this.git.fields("/", ["config", "-z", "--list", "--no-includes", "--file", "-"], {
        input: Buffer.from(text, "latin1"),
      });
    try {
      const [old, now] = await Promise.all([list(before), list(after)]);
      const isHarmless = (entry: string) => {
        const [key = "", ...value] = entry.split("\n");
        return isHarmlessSetting(key, value.join("\n"), root);
      };
      // Of two values the last counts, so the order of the others must stay too.
      const others = (entries: string[]) =>
        entries.filter(
          (entry) => !isHarmless(entry) && !(ADDRESS.test(entry.split("\n")[0] ?? "") && old.includes(entry)),
        );
      return others(old).join("\0") === others(now).join("\0");
    } catch {
      return false;
    }
  }
}
