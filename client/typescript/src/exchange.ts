/** One request and its retries. */

import { TurnoutError, Unavailable } from "./errors.js";
import { asJson, fromJson } from "./json.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_TIMER_MS = 2 ** 31 - 1; // a longer one fires at once
const PASSING = [429, 502, 503, 504];

export interface Link {
  url: string;
  headers: Record<string, string>;
  /** For a request and its retries together. */
  timeoutMs: number;
  retries: number;
  fetch: typeof fetch;
}

export interface Exchange<Reply> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** Bytes to send as they are, or fields, of which the null ones are left out. */
  body?: Uint8Array | object;
  /** Fields that tell Turnout's reply from any other JSON, each with its `typeof`. */
  expects: { [Field in keyof Reply]?: "boolean" | "number" | "string" | "object" };
  idempotent: boolean;
}

export async function exchange<Reply>(link: Link, request: Exchange<Reply>): Promise<Reply> {
  const init = { method: request.method, redirect: "manual", ...encoded(link, request.body) } as const;
  const deadline = performance.now() + link.timeoutMs;
  for (let attempt = 0; ; attempt++) {
    const leftMs = Math.min(Math.max(Math.ceil(deadline - performance.now()), 1), LONGEST_TIMER_MS);
    const answer = await send(link, request.path, { ...init, signal: AbortSignal.timeout(leftMs) });
    let error: TurnoutError, again: boolean;
    if (answer instanceof Unavailable) {
      [error, again] = [answer, request.idempotent || neverSent(answer.cause)];
    } else {
      const { response, json } = answer;
      if (response.ok) return checked(request, response, json);
      [error, again] = [problem(request.path, response, json), request.idempotent && PASSING.includes(response.status)];
    }
    const pauseMs = (error.retry_after_s ?? 0) * 1000 || FIRST_PAUSE_MS * 2 ** attempt * (1 - Math.random() / 2);
    if (!again || attempt >= link.retries || performance.now() + pauseMs >= deadline) throw error;
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

/** The Retry-After of fetch's `Headers` or of Node's plain ones, if it is a number of seconds. */
export function retryAfterS(headers: any): number | undefined {
  const seconds = Number(typeof headers?.get === "function" ? headers.get("retry-after") : headers?.["retry-after"]);
  return seconds > 0 && seconds < Infinity ? seconds : undefined;
}

/** A name as one segment of a path. */
export function segment(name: string): string {
  // A URL resolves dots even if they are escaped, and the request would go to another path.
  if (typeof name !== "string" || /^\.{0,2}$/.test(name)) throw new TypeError(`${JSON.stringify(name)} is not a name`);
  return encodeURIComponent(name);
}

function encoded(link: Link, body: Uint8Array | object | undefined): RequestInit {
  if (body === undefined || body instanceof Uint8Array) return { headers: link.headers, body: body as BodyInit };
  const given = Object.fromEntries(Object.entries(body).filter(([, value]) => value != null));
  return { headers: { ...link.headers, "Content-Type": "application/json" }, body: asJson(given) as BodyInit };
}

async function send({ url, fetch }: Link, path: string, init: RequestInit) {
  try {
    const response = await fetch(url + path, init);
    return { response, json: parsed(await response.text()) };
  } catch (cause: any) {
    const why = cause?.cause?.message || cause?.cause?.code || cause?.message;
    return new Unavailable(`Turnout at ${new URL(url).host} did not answer: ${why}`, { cause });
  }
}

function parsed(text: string): any {
  try {
    return fromJson(text || "{}");
  } catch {
    return undefined; // a proxy's page
  }
}

function neverSent(error: any): boolean {
  const cause = error?.cause?.errors?.[0] ?? error?.cause; // a host with several addresses fails once for each
  return ["connect", "getaddrinfo"].includes(cause?.syscall) || cause?.code === "UND_ERR_CONNECT_TIMEOUT";
}

function checked<Reply>({ path, expects }: Exchange<Reply>, { status }: Response, json: any): Reply {
  if (json && Object.entries(expects).every(([field, kind]) => json[field] !== null && typeof json[field] === kind)) {
    return json;
  }
  throw new Unavailable(`the reply to ${path} is not one of Turnout's`, { status });
}

function problem(path: string, { status, statusText, headers }: Response, json: any): TurnoutError {
  const detail = typeof json?.detail === "string" ? json.detail : `${path} answered ${status} ${statusText}`.trim();
  return new (status >= 500 ? Unavailable : TurnoutError)(detail, { status, retry_after_s: retryAfterS(headers) });
}
