/** The requests that both the client and its blocks make. */

import { Unavailable } from "./errors.js";
import { exchange, segment, type Link } from "./exchange.js";
import type { Decision, LeaseOutcome, OfTeam, Receipt, Schemas } from "./messages.js";

export function ofTeam(path: string, team?: string): string {
  return team == null ? path : `${path}?${new URLSearchParams({ team })}`;
}

export function feedback(link: Link, { team, ...body }: Schemas["FeedbackRequest"] & OfTeam): Promise<Receipt> {
  const expects = { applied: "boolean" } as const;
  return exchange<Receipt>(link, { method: "POST", path: ofTeam("/feedback", team), body, expects, idempotent: true });
}

export async function admit(link: Link, request: Schemas["AdmitRequest"]): Promise<Decision> {
  // With an id, a retry gets the first decision. One made up here doesn't say that the caller means a write twice.
  const madeUp = { request_id: crypto.randomUUID(), ...(request.execute && { unless_repeated: true }) };
  const id = request.request_id ? { request_id: request.request_id } : madeUp;
  const body = { exact_numbers: true, ...request, ...id }; // a number that may be rounded is never sent
  const expects = { admitted: "boolean", verdict: "string" } as const;
  try {
    const decision = await exchange<Decision>(link, { method: "POST", path: "/admit", body, expects, idempotent: true });
    return request.execute ? { ...decision, request_id: body.request_id } : decision;
  } catch (error) {
    if (error instanceof Unavailable && request.execute && !request.dry_run) {
      error.message += `; it may have been committed: send it again with request_id "${body.request_id}"`;
    }
    throw error;
  }
}

export async function endLease(link: Link, decisionId: string, outcome: LeaseOutcome): Promise<void> {
  const path = `/decisions/${segment(decisionId)}/outcome`;
  await exchange(link, { method: "POST", path, body: { outcome }, expects: {}, idempotent: true });
}
