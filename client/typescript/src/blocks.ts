/** The two blocks: what happens on the way in, and on the way out. */

import { Refused, TurnoutError } from "./errors.js";
import type { Link } from "./exchange.js";
import { asJson } from "./json.js";
import type { Decision, FeedbackOptions, LeaseOutcome, Outcome, Schemas } from "./messages.js";
import { admit, endLease, feedback } from "./operations.js";
import { outcomeOf, waitOf } from "./outcomes.js";

const REPORT_TIMEOUT_MS = 2000; // the agent waits for its report, and can do without it
const MAX_OUTPUT = 2 ** 19; // bytes; a larger output isn't worth the wait
const MAX_MESSAGE = 2000; // characters; the server reads no more

/** One call of a tool. Set a field of the report to tell Turnout more than "it returned" or "it threw". */
export type Call = FeedbackOptions & { outcome?: Outcome };

/** An admitted action. Run `tool` with these `arguments`: the simulator may have clipped the ones you asked for. */
export interface Lease {
  readonly tool: string;
  readonly arguments: Record<string, any>;
  readonly decision: Decision;
  outcome?: LeaseOutcome;
}

/** The code inside a block. */
export type Body<Given, Result> = (given: Given) => Result | PromiseLike<Result>;

type Failure = { error: unknown } | undefined; // wrapped, because even undefined can be thrown

export async function call<T>(link: Link, routeId: string | null, tool: string, body: Body<Call, T>, given: Call) {
  needsFunction(body);
  const thisCall = { ...given };
  const started = performance.now();
  const hurried = { ...link, timeoutMs: Math.min(link.timeoutMs, REPORT_TIMEOUT_MS) };

  return around(thisCall, body, `the outcome of ${JSON.stringify(tool)}`, async (failure) => {
    if (routeId === null) return; // a degraded route learns nothing
    const outcome = thisCall.outcome ?? (failure ? outcomeOf(failure.error) : "success");
    const said = outcome === "rejected" ? (thisCall.message ?? (failure?.error as Error)?.message) : undefined;
    const details = {
      output: outcome === "success" ? sendable(thisCall.output) : undefined,
      message: said ? String(said).slice(0, MAX_MESSAGE).replace(/\p{Surrogate}/gu, "?") : undefined,
      arguments: said ? sendable(thisCall.arguments) : undefined,
    };
    const report = {
      ...thisCall,
      route_id: routeId,
      tool,
      outcome,
      call_id: thisCall.call_id || crypto.randomUUID(),
      latency_ms: thisCall.latency_ms ?? performance.now() - started,
      retry_after_s: outcome === "rate_limited" ? thisCall.retry_after_s || waitOf(failure?.error) : undefined,
    };
    try {
      await feedback(hurried, { ...report, ...details });
    } catch (refusal) {
      const tooMuch = refusal instanceof TurnoutError && (refusal.status === 413 || refusal.status === 422);
      if (!tooMuch || (details.output ?? details.message) == null) throw refusal;
      await feedback(hurried, { ...report, output: undefined, message: undefined, arguments: undefined });
    }
  });
}

export async function gated<T>(link: Link, request: Schemas["AdmitRequest"], body: Body<Lease, T>) {
  needsFunction(body);
  if (request.dry_run) throw new TypeError("a dry run is no leave to act: use admit for one");
  if (request.execute) throw new TypeError("the gate itself runs what it executes: use admit for that");
  // The runner tells this call's own retry from another worker's request under the same id.
  const decision = await admit(link, { ...request, runner: request.request_id ? crypto.randomUUID() : undefined });
  const refused = (code: Decision["code"], reason: string) =>
    new Refused({ ...decision, admitted: false, verdict: "error", code, reason, applied: null, reward: null });
  if (decision.dry_run) throw refused("invalid_action", `${request.system} takes no lease: use admit, with execute`);
  const { admitted, applied, decision_id } = decision;
  if (!admitted || !applied || !decision_id) throw new Refused(decision);
  const lease: Lease = { tool: applied.tool, arguments: { ...(applied.arguments as object) }, decision };

  return around(lease, body, `the end of the lease on ${JSON.stringify(request.system)}`, (failure) => {
    const outcome = lease.outcome ?? (failure ? "unknown" : "executed");
    // With no lease, the snapshot has already moved on to a state that never came about.
    return endLease(link, decision_id, outcome === "not_executed" && !decision.lease_expires_at ? "unknown" : outcome);
  });
}

/** Once the body has run, nothing that goes wrong in the report may replace its result or its exception. */
async function around<Given, T>(
  given: Given,
  body: Body<Given, T>,
  what: string,
  report: (failure: Failure) => Promise<void>,
): Promise<T> {
  let failure: Failure;
  try {
    return await body(given);
  } catch (error) {
    failure = { error };
    throw error;
  } finally {
    await report(failure).catch((error) => console.warn(`turnout-client: could not report ${what}: ${error?.message}`));
  }
}

/** Checked first, or a slip in the caller's code would count against the tool, or leave a system stale. */
function needsFunction(body: unknown): void {
  if (typeof body !== "function") throw new TypeError("a block takes a function to run, and then its options");
}

function sendable<T>(output: T): T | undefined {
  try {
    return asJson(output).length <= MAX_OUTPUT ? output : undefined;
  } catch {
    return undefined;
  }
}
