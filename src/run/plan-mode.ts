// What the lead is told about plan mode. The mode itself is enforced as a read-only sandbox, in `Roles`.

export const PLANNING = `[Retinue] Plan mode: you and your subagents can only read. Look into the task, and answer with a plan for the person to approve: the steps, who owns which files, and the commands that will check the work. Do not start on it.`;

export const PLANNING_ENDED = "[Retinue] The person has ended plan mode.";

/** With the plan as the person has `edited` it, if they have. */
export const approval = (edited: string | undefined): string =>
  edited === undefined
    ? "[Retinue] The person approved your plan, and plan mode has ended. Carry it out."
    : `[Retinue] The person approved the plan with their own changes, and plan mode has ended. Carry out this version:\n${edited}`;
