import * as z from "zod/mini";
import { timerFor } from "../base/async.js";
import { now } from "../base/clock.js";
import { defineTool, type Tool } from "../tools/tool.js";
import type { Lead } from "./lead.js";
import type { Subagent } from "./subagent.js";

const MOST_LISTED = 50;

const input = z.object({
  ids: z.optional(z.array(z.string())),
  all: z.optional(z.boolean()),
  timeout_seconds: z.optional(z.number()),
});

/** A follow-up runs in the background, however the subagent began. */
const isInBackground = ({ queued, record }: Subagent): boolean => queued.reportsBy === "mail" || record.reports > 0;

function noteOn(subagents: Subagent[], waitedMs: number, hasMail: boolean): string {
  const atWork = subagents
    .filter(({ working }) => working)
    .slice(0, MOST_LISTED)
    .map(({ id, record }) => `${id} (${Math.round(record.workedMs(now()) / 1000)} s)`);
  const state = atWork.length > 0 ? `Still at work: ${atWork.join(", ")}.` : "None of them is at work.";
  return `Waited ${(waitedMs / 1000).toFixed(1)} s. ${state}${hasMail ? " Messages follow." : ""}`;
}

export const waitForAgents = ({ team, delivery, record }: Lead): Tool =>
  defineTool({
    name: "wait_for_agents",
    description: "Wait until one background subagent ends, or all of them, and get the reports.",
    input,
    isMessaging: true,
    sideEffects: false,
    waits: true,
    resumable: true,
    access: () => [],
    async run({ ids, all, timeout_seconds }, context) {
      const subagents = ids?.length ? ids.map((id) => team.get(id)) : team.all().filter(isInBackground);
      const startedAt = now();
      let timedOut = false;
      const timer = timerFor((timeout_seconds || Number.POSITIVE_INFINITY) * 1000, () => {
        timedOut = true;
        team.changed.notify();
      });
      const hasReported = (subagent: Subagent): boolean =>
        delivery.hasNews(subagent) || record.mail.some(({ mail }) => mail?.report === subagent.id);
      const isOver = (): boolean =>
        timedOut ||
        record.mail.some(({ mail }) => mail?.from === "person") ||
        subagents.every(({ working }) => !working) ||
        (!all && subagents.some(hasReported));
      await delivery.wait(subagents, isOver, context.signal).finally(() => clearTimeout(timer));
      return delivery.take(subagents, context, noteOn(subagents, now() - startedAt, record.mail.length > 0));
    },
  });
