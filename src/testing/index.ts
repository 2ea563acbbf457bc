import { packageFile } from "../base/paths.js";

export type { Bill } from "./messages/cache.js";
export type { ScriptedRequest, ScriptedResult } from "./request.js";
export { type ScriptedServer, type ServerOptions, scriptedServer } from "./server.js";
export type { RawOptions, ReplyOptions, Script, ScriptedCall, ScriptedReply, Step } from "./steps.js";
export { calls, callsAll, cuts, fails, hangs, inTurn, misbehaves, raw, says } from "./steps.js";

/** The path of an actor entry point that obeys `misbehaves`. */
export const faultyActor = (): string => packageFile("dist/workers/faulty-actor.cjs");
