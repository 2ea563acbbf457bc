import type { Supervisor, SupervisorOptions } from "./api/types.js";
import { batchExtension } from "./batch/extension.js";
import { commandsExtension } from "./commands/extension.js";
import { sandboxNoticeExtension } from "./doctor/sandbox-notice.js";
import { hooksExtension } from "./hooks/extension.js";
import { mcpExtension } from "./mcp/extension.js";
import { LiveSupervisor } from "./run/supervisor.js";
import { scriptsExtension } from "./scripts/extension.js";
import { skillsExtension } from "./skills/extension.js";
import { tracingExtension } from "./tracing/extension.js";

export type { AgentNotice } from "./agents/catalog.js";
export type { AgentDefinition, InputField } from "./agents/definition.js";
export { defineTool } from "./api/from-code.js";
export type { HookEvent, HookFunction, HookFunctions, HookInput, HookOutput } from "./api/hooks.js";
export type * from "./api/types.js";
export { type ErrorCode, RetinueError } from "./base/errors.js";
export * from "./batch/index.js";
export type { Answerers } from "./broker/requests.js";
export { EFFORTS, type Effort } from "./config/effort.js";
export { knownModels, modelsOf } from "./config/models.js";
export { saveSetup } from "./config/save.js";
export type { Config, Settings } from "./config/settings.js";
export { acceptPending, revokeTrust } from "./config/trust.js";
export { type Check, diagnose } from "./doctor/index.js";
export { listModels, type OfferedModel, type OfferedModels } from "./gateway/index.js";
export * from "./mcp/index.js";
export { compilePolicy } from "./policy/policy.js";
export type { Permission, Policy } from "./policy/rules.js";
export type * from "./protocol/calls.js";
export type * from "./protocol/changes.js";
export { type EventOf, LEAD, type Notice, type RunEvent } from "./protocol/events.js";
export { addUsage, NO_USAGE, totalTokens, type Usage } from "./protocol/messages.js";
export type {
  CheckFindings,
  CheckResult,
  Claim,
  Delegation,
  Evidence,
  Observed,
  Outcome,
  Report,
  RunResult,
  Standing,
  Status,
  Tally,
  TurnResult,
  WorkAction,
  WorkFate,
} from "./protocol/report.js";
export type * from "./protocol/runs.js";
export { standingOf } from "./protocol/standing.js";
export type { SetupStatus, StatusEntry } from "./protocol/status.js";

/** Nothing starts until the first run. Close it to let the process exit at once. */
export const createSupervisor = (options: SupervisorOptions = {}): Supervisor =>
  new LiveSupervisor(options, [
    scriptsExtension(),
    skillsExtension(),
    commandsExtension(options.env),
    mcpExtension(options),
    hooksExtension(options.hooks),
    batchExtension(),
    tracingExtension(),
    sandboxNoticeExtension(),
  ]);
export type { ForwardedPort, JobView } from "./protocol/jobs.js";
