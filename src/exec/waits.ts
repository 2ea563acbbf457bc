/** Tests shorten these. */
export const waits = {
  /** How long processes have between SIGTERM and SIGKILL, to take back their locks and half-written files. */
  graceMs: 2000,
  /** A job that fails this soon is reported by its call, like any command. */
  startingMs: 1000,
};
