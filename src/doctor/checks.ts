import type { Project, Supervisor } from "../api/types.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { plural } from "../base/text.js";
import { requireKey, resolveModel } from "../config/models.js";
import type { Config, Environment, ModelTarget } from "../config/settings.js";
import { Gateway } from "../gateway/gateway.js";
import type { ModelFailure } from "../protocol/messages.js";
import { findSandbox } from "../sandbox/trial.js";
import { type Check, type Finding, fault, ok, warning } from "./check.js";
import { checkFfmpeg, checkGit, checkIsolatedVm } from "./programs.js";

export async function runChecks(supervisor: Supervisor, env: Environment): Promise<Check[]> {
  let project: Project | undefined;
  let config: Finding;
  try {
    project = await supervisor.project();
    config = checkNotices(project);
  } catch (error) {
    if (!(error instanceof RetinueError)) throw error;
    config = fault(error.message, "Correct that, and run this again.");
  }
  const findings: [Check["name"], Finding | Promise<Finding>][] = [
    ["config", config],
    ["sandbox", checkSandbox(project?.config, env)],
    ["git", checkGit(project?.place.root, env)],
    ["provider", project ? checkProvider(project.config, env) : warning("Not tried.", "Correct the config first.")],
    ["ffmpeg", checkFfmpeg()],
    ["isolated-vm", checkIsolatedVm()],
  ];
  return Promise.all(findings.map(async ([name, finding]) => ({ name, ...(await finding) })));
}

function checkNotices({ notices, agents }: Project): Finding {
  if (notices.length === 0) return ok(`It loads, with ${plural(agents.length, "agent")}.`);
  const lines = notices.map(({ path, line, message }) =>
    path ? `${path}${line ? `:${line}` : ""}: ${message}` : message,
  );
  return warning(lines.join("\n"), "Correct what is named, or accept a project's settings with `retinue trust`.");
}

async function checkSandbox(config: Config | undefined, env: Environment): Promise<Finding> {
  const trial = await findSandbox(env);
  const isOff = config?.sandbox === "danger-full-access";
  if (!trial.backend) return (isOff ? warning : fault)(`${trial.cause}.`, trial.remedy);
  const works = `${trial.backend.name} works`;
  return isOff
    ? warning(`${works}, but danger-full-access turns it off.`, 'Set sandbox = "workspace-write".')
    : ok(`${works}.`);
}

async function checkProvider(config: Config, env: Environment): Promise<Finding> {
  const gateway = new Gateway(env);
  try {
    const { target } = resolveModel(config, undefined);
    requireKey(target, env);
    const failure = await gateway.probe(target);
    if (failure) return fault(failure.message, remedyFor(failure, target));
    return ok(`${target.label} answers at ${new URL(target.provider.base_url).host}.`);
  } catch (error) {
    // These errors are a sentence of cause, and then the remedy.
    const [cause = "", ...remedy] = messageOf(error).split(/(?<=\.) (?=[A-Z])/);
    return fault(cause, remedy.join(" ") || "Correct the model in config.toml, or pass --model.");
  } finally {
    gateway.close();
  }
}

function remedyFor({ kind }: ModelFailure, { provider, model }: ModelTarget): string {
  if (kind === "auth") return `Put a valid key in ${provider.api_key_env ?? "a variable, and name it in api_key_env"}.`;
  if (kind === "quota") return "Add credit to the account, or choose another provider with --model.";
  if (kind === "rate_limit") return "Wait and try again, or set the provider's requests_per_minute.";
  if (kind === "unavailable") return "Check that the server is running, and its base_url (or OPENAI_BASE_URL).";
  return `Check that the server has a model named ${model}, and the provider's base_url and api.`;
}
