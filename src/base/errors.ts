/** Codes are stable: programs may branch on them. Those listed here mean that the input needs correcting. */
const USAGE_CODES = [
  "invalid_usage",
  "invalid_config",
  "invalid_input",
  "no_model",
  "no_key",
  "unknown_agent",
  "unknown_run",
  "run_locked",
] as const;

export type ErrorCode =
  | (typeof USAGE_CODES)[number]
  | "closed"
  | "busy"
  | "mailbox_full"
  | "events_overflow"
  | "journal_damaged"
  | "journal_unwritable"
  | "git_failed"
  | "nothing_to_apply"
  | "login_failed"
  | "prompt_blocked"
  | "command_failed"
  | "queue_unavailable";

/** An expected failure. Its message names the cause and the remedy. */
export class RetinueError extends Error {
  override readonly name = "RetinueError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get isUsageError(): boolean {
    return USAGE_CODES.some((code) => code === this.code);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The `code` of a system error, such as `ENOENT`. */
export const systemCodeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Something that an agent may not do. The message tells the model why, and what it can do instead. */
export class Refused extends Error {
  override readonly name = "Refused";
  readonly code = "refused";
}
