/** An operator's part: what the traffic did, and notes on tools. */

import { exchange, segment, type Exchange, type Link } from "./exchange.js";
import type { AuditRecord, CallsOptions, Notes, Report, ReportOptions, Schemas, Tool } from "./messages.js";
import { ofTeam } from "./operations.js";

export function report(link: Link, options: ReportOptions): Promise<Report> {
  return get<Report>(link, "/report", options, { routes: "number" });
}

export async function calls(link: Link, { limit = 100, ...options }: CallsOptions): Promise<AuditRecord[]> {
  const found: AuditRecord[] = [];
  for (let cursor: string | null = ""; cursor !== null && found.length < limit; ) {
    const parameters = { ...options, limit: Math.min(limit - found.length, 1000), cursor };
    const page: Schemas["CallPage"] = await get<Schemas["CallPage"]>(link, "/calls", parameters, { calls: "object" });
    found.push(...page.calls);
    cursor = page.next_cursor;
  }
  return found;
}

export function putNotes(link: Link, id: string, body: Notes, team?: string): Promise<Tool> {
  const path = ofTeam(`/tools/${segment(id)}/notes`, team);
  return exchange<Tool>(link, { method: "PUT", path, body, expects: { health: "object" }, idempotent: true });
}

export async function deleteNotes(link: Link, id: string, team?: string): Promise<void> {
  const path = ofTeam(`/tools/${segment(id)}/notes`, team);
  await exchange(link, { method: "DELETE", path, expects: {}, idempotent: true });
}

export async function notes(link: Link, team?: string): Promise<Record<string, Notes>> {
  return (await get<Schemas["NoteList"]>(link, "/notes", { team }, { notes: "object" })).notes;
}

export function get<Reply>(
  link: Link,
  path: string,
  parameters: object,
  expects: Exchange<Reply>["expects"],
): Promise<Reply> {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return exchange<Reply>(link, { method: "GET", path: `${path}?${query}`, expects, idempotent: true });
}
