import { randomBytes } from "node:crypto";
import { closeSync, fstatSync, readSync, writeSync } from "node:fs";
import { createFile } from "../base/private-file.js";

const KEY_BYTES = 32;

/** The random key in this file, which is made on first use. Of processes that make it at once, the first to append wins. */
export function privateKeyAt(path: string): Buffer {
  const fd = createFile(path, "a+");
  try {
    if (fstatSync(fd).size < KEY_BYTES) writeSync(fd, randomBytes(KEY_BYTES));
    const key = Buffer.alloc(KEY_BYTES);
    readSync(fd, key, 0, KEY_BYTES, 0);
    return key;
  } finally {
    closeSync(fd);
  }
}
