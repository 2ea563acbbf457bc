// A journal is a header, then records. See docs/runs.md.
import { fstatSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { Packr } from "msgpackr/pack";
import { RetinueError } from "../base/errors.js";
import type { RunEvent } from "../protocol/events.js";

const VERSION = 1;
const MAGIC = "RETINUE\n";
export const HEADER = Buffer.concat([Buffer.from(MAGIC), Buffer.from([VERSION, 0, 0, 0])]);

/** The payload's length, its checksum, and a checksum of those two, so that a damaged length is not taken for a tear. */
const FRAME_BYTES = 12;
const CHUNK_BYTES = 1 << 20;

// Plain maps, so that each record can be read by itself.
const packr = new Packr({ useRecords: false, skipValues: [undefined] });

export function encodeRecord(event: RunEvent): [frame: Buffer, payload: Buffer] {
  const payload = packr.pack(event);
  const frame = Buffer.allocUnsafe(FRAME_BYTES);
  frame.writeUInt32LE(payload.length, 0);
  frame.writeUInt32LE(crc32(payload), 4);
  frame.writeUInt32LE(crc32(frame.subarray(0, 8)), 8);
  return [frame, payload];
}

export interface RawRecord {
  offset: number;
  end: number;
  payload: Buffer;
}

export function decodeRecord({ payload, offset }: RawRecord): RunEvent {
  const event: RunEvent = packr.unpack(payload);
  // Release 0.1.0 numbered no events. Their offsets rise too, however they are read.
  event.seq ??= offset;
  return event;
}

/** Reads an open journal through a window, so memory does not grow with the file. */
export class RecordReader {
  readonly #size: number;
  #window = Buffer.alloc(0);
  #windowAt = 0;

  constructor(
    private readonly fd: number,
    private readonly path: string,
    private readonly chunkBytes = CHUNK_BYTES,
  ) {
    this.#size = fstatSync(fd).size;
  }

  /** Every whole record. A torn last one is dropped; damage anywhere else is an error. */
  *all(): Generator<RawRecord> {
    const header = this.#bytes(0, HEADER.length);
    if (!header.equals(HEADER.subarray(0, header.length))) {
      const isJournal = header.length === HEADER.length && header.toString("latin1", 0, MAGIC.length) === MAGIC;
      const problem = isJournal
        ? `has format version ${header.readUInt32LE(MAGIC.length)}, and this Retinue reads up to ${VERSION}. Upgrade Retinue`
        : "is not a Retinue journal. Move it out of that folder";
      throw new RetinueError("journal_damaged", `${this.path} ${problem}.`);
    }
    for (let record = this.at(HEADER.length); record; record = this.at(record.end)) yield record;
  }

  at(offset: number): RawRecord | undefined {
    const frame = this.#bytes(offset, FRAME_BYTES);
    if (frame.length < FRAME_BYTES) return;
    if (crc32(frame.subarray(0, 8)) !== frame.readUInt32LE(8)) return this.#tornOrDamaged(offset, offset + FRAME_BYTES);
    const end = offset + FRAME_BYTES + frame.readUInt32LE(0);
    if (end > this.#size) return;
    const payload = this.#bytes(offset + FRAME_BYTES, end - offset - FRAME_BYTES);
    return crc32(payload) === frame.readUInt32LE(4) ? { offset, end, payload } : this.#tornOrDamaged(offset, end);
  }

  /** A power cut can leave zeros where the last write should be, so only real data after the fault proves damage. */
  #tornOrDamaged(offset: number, after: number): undefined {
    for (let at = after; at < this.#size; at += CHUNK_BYTES) {
      if (this.#bytes(at, CHUNK_BYTES).some((byte) => byte !== 0)) {
        throw new RetinueError(
          "journal_damaged",
          `${this.path} is damaged at byte ${offset}. Restore it from a backup, or cut a copy there to keep what came before.`,
        );
      }
    }
  }

  #bytes(at: number, length: number): Buffer {
    if (at < this.#windowAt || at + length > this.#windowAt + this.#window.length) {
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(Math.max(length, this.chunkBytes), this.#size - at)));
      this.#window = buffer.subarray(0, readSync(this.fd, buffer, 0, buffer.length, at));
      this.#windowAt = at;
    }
    return this.#window.subarray(at - this.#windowAt, at - this.#windowAt + length);
  }
}
