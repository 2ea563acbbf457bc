import * as z from "zod/mini";
import { jsonSchemaOf } from "../base/schema.js";
import type { Recorder } from "../journal/recorder.js";
import { SUBMIT_REPORT } from "../protocol/actor.js";
import type { Evidence } from "../protocol/report.js";
import { defineTool, type Tool } from "../tools/tool.js";
import { citationsIn } from "./evidence/wording.js";

const text = z.optional(z.string());
const number = z.optional(z.int());
const piece = z.object({ file: text, line: number, command: text, exit_code: number, note: text });
const status = z.enum(["success", "partial", "failed"]);
const shown = {
  status,
  conclusion: z.string(),
  evidence: z.optional(z.array(piece)),
  impact: text,
  suggestion: text,
  unknowns: text,
};

// A finished task is worth more than a tidy form, so prose and lists are taken in the place of each other.
const prose = z.optional(z.union([z.string(), z.array(z.string())]));
const loosePiece = z.union([z.string(), z.extend(piece, { path: text, exitCode: number })]);
const filled = z.string().check(z.refine((given) => given.trim() !== "", "must not be empty"));
const input = z.object({
  status,
  conclusion: z.union([filled, z.record(z.string(), z.unknown())]),
  evidence: z.optional(z.union([z.string(), z.array(loosePiece)])),
  impact: prose,
  suggestion: prose,
  unknowns: prose,
});

const joined = (value: string | string[] | undefined): string | undefined =>
  [value ?? []].flat().join("\n") || undefined;

function evidenceOf(given: z.infer<typeof loosePiece>): Evidence[] {
  if (typeof given === "string") {
    const [first, ...others] = citationsIn(given);
    return [{ ...first, note: given }, ...others];
  }
  const [, file, line] = /^(.*?)(?::(\d+)(?:-\d+)?)?$/s.exec(given.file ?? given.path ?? "") ?? [];
  const { command, note, exit_code: exitCode = given.exitCode } = given;
  return [{ file: file || undefined, line: given.line ?? (line ? Number(line) : undefined), command, exitCode, note }];
}

let parameters: object | undefined;

export function submitReport(recorder: Recorder): Tool {
  parameters ??= jsonSchemaOf(z.object(shown));
  return defineTool({
    name: SUBMIT_REPORT,
    description: "Hand in your report and end. The evidence is checked against what you really did.",
    input,
    parameters,
    isMessaging: true,
    sideEffects: false,
    access: () => [],
    run({ status, conclusion, evidence = [], impact, suggestion, unknowns }, { caller }) {
      const claim = {
        status,
        conclusion: typeof conclusion === "string" ? conclusion : JSON.stringify(conclusion),
        evidence: [evidence].flat().flatMap(evidenceOf),
        impact: joined(impact),
        suggestion: joined(suggestion),
        unknowns: joined(unknowns),
      };
      recorder.record({ type: "report_submitted", agent: caller.id, claim });
      return "Report received.";
    },
  });
}
