/** Tests shorten these. */
export const waits = {
  /** How long processes have between SIGTERM and SIGKILL, to take back their locks and half-written files. */
  graceMs: 2000,
  /** A job that fails this soon is reported by its call, like any command. */
  startingMs: 1000,
  /** Between two looks at what has appeared while a command or a job runs. */
  lookMs: 500,
  /** A new `.env` this early in a job is taken for its own work. An ordinary command can read one for longer. */
  ownSecretsMs: 10_000,
};
