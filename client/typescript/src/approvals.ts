/** Decisions once they are made: those that wait for a person, their rows, and their undo. */

import { TurnoutError, Unavailable } from "./errors.js";
import { exchange, segment, type Link } from "./exchange.js";
import type { Changes, Decision, ReviewedDecision, Schemas } from "./messages.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const expects = { admitted: "boolean", verdict: "string" } as const;

export async function waiting(link: Link): Promise<ReviewedDecision[]> {
  const request = { method: "GET", path: "/approvals", expects: { approvals: "object" }, idempotent: true } as const;
  return (await exchange<Schemas["ApprovalList"]>(link, request)).approvals;
}

export function answer(link: Link, decisionId: string, body: Schemas["AnswerRequest"]): Promise<ReviewedDecision> {
  const path = `/decisions/${segment(decisionId)}/approval`;
  // Not idempotent: a decision is answered once, so a second attempt would be told that it is too late.
  return exchange<ReviewedDecision>(link, { method: "POST", path, body, expects, idempotent: false });
}

export function decision(link: Link, decisionId: string): Promise<ReviewedDecision> {
  const path = `/decisions/${segment(decisionId)}`;
  return exchange<ReviewedDecision>(link, { method: "GET", path, expects, idempotent: true });
}

export function changes(link: Link, decisionId: string, brief: boolean): Promise<Changes> {
  const path = `/decisions/${segment(decisionId)}/changes${brief ? "?brief=true" : ""}`;
  return exchange<Changes>(link, { method: "GET", path, expects: { changes: "object" }, idempotent: true });
}

export function undo(link: Link, decisionId: string, body: Schemas["UndoRequest"]): Promise<Decision> {
  const path = `/decisions/${segment(decisionId)}/undo`;
  return exchange<Decision>(link, { method: "POST", path, body, expects, idempotent: true });
}

export async function waitFor(link: Link, decisionId: string, timeoutMs: number): Promise<ReviewedDecision> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      const now = await decision(link, decisionId);
      if (now.approval !== "waiting" || performance.now() >= deadline) return now;
    } catch (error) {
      const passing = error instanceof Unavailable || (error instanceof TurnoutError && error.status === 429);
      if (!passing || performance.now() >= deadline) throw error;
    }
    await new Promise((resume) => setTimeout(resume, Math.max(0, Math.min(pauseMs, deadline - performance.now()))));
  }
}
