// A recorded run as text: the audit trail of all agents, or one agent's transcript.
import { inert, oneLine, visible } from "../../base/text.js";
import type { Answer, RunEvent } from "../../index.js";
import {
  activityText,
  jobText,
  noticeText,
  refusalText,
  reportLines,
  statusText,
  tokensText,
  verdictText,
} from "../wording.js";

function answerText(answer: Answer | undefined): string {
  if (!answer) return "closed";
  if (answer.decision === "reply") return `answered: ${answer.text}`;
  if (answer.decision !== "no") return `approved (${answer.decision})`;
  return answer.reason ? `refused: ${answer.reason}` : "refused";
}

function happening(event: RunEvent): string | false | undefined {
  switch (event.type) {
    case "run_started":
      return `run ${event.run} started in ${event.cwd}`;
    case "run_resumed":
      return "run resumed";
    case "turn_started":
      return event.prompt && `prompt: ${oneLine(event.prompt, 300)}`;
    case "agent_queued":
      return `queued: ${oneLine(event.delegation.task, 300)}`;
    case "agent_started":
      return `started on ${event.model}`;
    case "mail_posted":
      return (
        event.message.mail?.from !== "retinue" &&
        `message from the ${event.message.mail?.from}: ${oneLine(event.message.text, 300)}`
      );
    case "tool_started": {
      const asked = event.verdicts.find(({ action }) => action === "ask");
      const { rule } = asked ?? event.verdicts.find((verdict) => verdict.rule) ?? {};
      return `${event.tool} ${event.subject} [${asked ? "approved" : "allowed"}${rule ? `; ${rule.key} "${rule.pattern}" in ${rule.source}` : ""}]`;
    }
    case "tool_ended": {
      const { refusal, command, changed = [] } = event.facts ?? {};
      const effects = [
        refusal ? refusalText(refusal) : event.error && `${event.tool}: ${oneLine(event.text, 200)}`,
        command && `${statusText(command, oneLine)}${command.unsandboxed ? ", unsandboxed" : ""}`,
        changed.length > 0 && `changed ${changed.join(", ")}`,
      ];
      return effects.filter(Boolean).join("; ");
    }
    case "request_opened":
      return `asks: ${event.request.kind === "question" ? event.request.question : `${event.request.tool} ${event.request.subject}`}`;
    case "request_closed":
      return `${answerText(event.answer)}, by ${event.by}`;
    case "rewound":
      return "was rewound to an earlier prompt";
    case "compacted":
      return "shortened its conversation";
    case "agent_restarted":
      return `restarted: ${event.reason}`;
    case "agent_ended":
      return reportLines(event.report)
        .map((line) => line.trim())
        .join("; ");
    case "check_started":
    case "check_ended":
    case "landing_checked":
    case "work_settled":
      return activityText(event, {});
    case "settings_changed":
      if (event.effort) return `effort set to ${event.effort}`;
      if (event.check !== undefined) return `check set to ${event.check || "none"}`;
      return event.sandbox ? `mode set to ${event.sandbox}` : `model set to ${event.model}`;
    case "job_started":
    case "job_listening":
    case "job_ended":
      return jobText(event);
    case "notice":
      return `${event.isInfo ? "" : "warning: "}${noticeText(event)}`;
    case "turn_ended":
      return `turn ended: ${verdictText(event)}${event.reason ? `. ${event.reason}` : ""}`;
    case "run_ended":
      return `run ended: ${verdictText(event)}, ${tokensText(event.usage)}`;
  }
}

/** One line for each thing that was asked, judged or done. A command is shown whole, with nothing in it hidden. */
export function auditLine(event: RunEvent): string | undefined {
  const text = happening(event);
  // A report names its agent itself.
  const who = "agent" in event && event.agent && event.type !== "agent_ended" ? `${event.agent} ` : "";
  return text
    ? `${new Date(event.at).toISOString().slice(11, 23)} ${visible(who + text).replaceAll("\n", "\\n")}`
    : undefined;
}

const block = (title: string, text: string): string => `── ${oneLine(title)}\n${inert(text).replace(/^/gm, "  ")}`;

export function transcriptBlock(event: RunEvent): string | undefined {
  switch (event.type) {
    case "input":
      return block(`from ${event.message.mail?.from ?? "retinue"}`, event.message.text);
    case "reply": {
      const calls = event.message.calls.map((call) => `→ ${call.name} ${call.arguments}`);
      return block(`${event.agent} (${event.model})`, [event.message.text, ...calls].filter(Boolean).join("\n"));
    }
    case "tool_ended":
      return block(`result of ${event.tool}`, event.text);
    case "agent_ended":
      return block("report", reportLines(event.report).join("\n"));
    case "compacted":
    case "agent_restarted":
    case "request_closed":
      return `── ${oneLine(happening(event) || "", 300)}`;
  }
}
