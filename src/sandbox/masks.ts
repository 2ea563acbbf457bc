import { hash } from "node:crypto";
import { readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { isUnchanged, type Stamp, stampOf } from "../files/disk.js";
import { MOST_SECRET_BYTES } from "../secrets/files.js";
import { redaction } from "../secrets/mark.js";
import { type Mask, maskOf, UNNAMED } from "../secrets/mask.js";

/** What a command gets in place of a file. Without `mask`, it gets nothing of it. */
export interface StandIn {
  /** The file to mount. */
  by: string;
  mask?: Mask;
}

/** A comment, which `.env` loaders and `make` pass over. */
export const NOTICE = `# ${redaction("file")} Retinue's sandbox hides this file, because reading it is not permitted.\n`;

const PUBLIC = /-----BEGIN [A-Z\d ]*(CERTIFICATE|PUBLIC KEY|CRL|PARAMETERS)/;

/** Writes and keeps the stand-ins for one workspace's commands, in a folder that is out of their reach. */
export class Masks {
  /** Reading it fails, so `cp` and `tar` fail too, where a readable one would pass for the key. */
  readonly sealed: StandIn;
  readonly notice: StandIn;
  readonly #standIns = new Map<string, { stamp: Stamp | undefined; value: StandIn }>();
  readonly #keys = new Map<string, { stamp: Stamp | undefined; value: "private" | "public" | "unknown" }>();

  constructor(private readonly folder: string) {
    this.sealed = { by: join(folder, "sealed") };
    this.notice = { by: join(folder, "notice") };
    writeFileSync(this.sealed.by, NOTICE, { mode: 0 });
    writeFileSync(this.notice.by, NOTICE);
  }

  /** The file with its harmless lines alone. */
  withoutSecrets(path: string): StandIn {
    return (
      this.#cached(this.#standIns, path, (bytes) => {
        // Each byte stays as it is, whatever the encoding.
        const mask = maskOf(basename(path), bytes.toString("latin1").replace(/^\xef\xbb\xbf/, ""));
        if (bytes.includes(0)) return this.sealed;
        if (mask.withheld.join() === UNNAMED && !/^[^#\s]/m.test(mask.text)) return this.notice;
        if (mask.withheld.length === 0) return { by: path, mask };
        const by = join(this.folder, `mask-${hash("sha1", path)}`);
        // A running command may have the old one mounted.
        writeFileSync(`${by}.new`, mask.text, { encoding: "latin1", mode: 0o600 });
        renameSync(`${by}.new`, by);
        return { by, mask };
      }) ?? this.sealed
    );
  }

  /** What a file that is named like a key holds. */
  kindOfKey(path: string): "private" | "public" | "unknown" {
    const kindOf = (bytes: Buffer) => {
      if (bytes.includes("PRIVATE KEY")) return "private";
      return bytes.length === 0 || PUBLIC.test(bytes.toString("latin1")) ? "public" : "unknown";
    };
    return this.#cached(this.#keys, path, kindOf) ?? "private";
  }

  #cached<T>(cache: Map<string, { stamp: Stamp | undefined; value: T }>, path: string, make: (bytes: Buffer) => T) {
    try {
      const stats = statSync(path);
      const known = cache.get(path);
      if (known && isUnchanged(known.stamp, stats)) return known.value;
      if (!stats.isFile() || stats.size > MOST_SECRET_BYTES) return undefined;
      const value = make(readFileSync(path));
      cache.set(path, { stamp: stampOf(stats), value });
      return value;
    } catch {
      return undefined;
    }
  }
}
