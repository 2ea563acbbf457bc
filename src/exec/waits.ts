/** How long processes have between SIGTERM and SIGKILL, to take back their locks and half-written files. */
export const GRACE_MS = 2000;

/** A job that fails this soon is reported by its call, like any command. */
export const STARTING_MS = 1000;
