// What checks need of an agent and its run.
import type { AgentDefinition } from "../../agents/definition.js";
import type { Requests } from "../../broker/requests.js";
import type { AgentRecord } from "../../journal/agent-record.js";
import type { Recorder } from "../../journal/recorder.js";
import type { Scope } from "../../policy/scope.js";
import type { UserMessage } from "../../protocol/messages.js";
import type { Report } from "../../protocol/report.js";
import type { Roles } from "../../roles/roles.js";
import type { Caller } from "../../tools/tool.js";

export interface CheckParts {
  recorder: Recorder;
  roles: Roles;
  requests: Requests;
  /** The checks that have been approved in this run, which do not ask again. */
  approvedCommands: Set<string>;
}

export interface Checked extends Caller {
  readonly definition: AgentDefinition;
  readonly checks: string[];
  readonly record: AgentRecord;
  readonly worktree: Report["worktree"];
  /** Its rights, were it in this worktree. */
  scopeIn(folder: string): Scope;
  post(message: UserMessage): void;
  clockChanged(): void;
}
