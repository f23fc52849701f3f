/**
 * A conversation as every adapter describes it, and what its records say has been revealed.
 *
 * What a request to the model revealed is a small record, which the conversation keeps with one of its messages. A
 * request is written from the messages and their records alone, so it always begins with the last one. The records
 * are those of the Python client.
 */

/** A message, a block or a tool of someone else's API. */
export type Json = Record<string, any>;

/** A route, and the tools whose outcomes it takes. */
export interface Listing {
  route_id: string;
  tools: string[];
}

/** What became of one of the model's calls. */
export interface CallRecord {
  /** Takes its outcome. */
  route_id?: string;
  /** The model made it through `call_tool`. */
  wrapped?: boolean;
  /** The result of a search, or of a `call_tool` that can't be run. */
  answer?: string;
  /** By a search. */
  found?: string[];
  /** A search's, which its answer has too. */
  note?: string;
}

/** One step. It is plain JSON, so it is saved with the messages. No model is sent it. */
export interface StepRecord {
  /** Tells apart the agents that share a conversation. */
  catalog: string;
  /** Tools that joined the request's `tools`. */
  declared?: string[];
  /** Tools revealed at the request's end. */
  added?: string[];
  /** For the request's end: the best match is down. */
  note?: string;
  routes?: Listing[];
  /** By the call's id. */
  calls?: Record<string, CallRecord>;
}

/** A message, or a part of one. After a `compaction`, the model no longer sees what came before. */
export interface Turn {
  role: "user" | "assistant" | "tool" | "compaction";
  text?: string;
  /** By the assistant; in a tool's turn, that tool. */
  called?: string[];
  record?: StepRecord;
}

/** Reads the turns so far. */
export class Conversation {
  declared: string[] = [];
  added: string[] = [];
  /** By the latest searches. */
  found: string[] = [];
  /** Since the user's last message, oldest first. */
  routes: Listing[] = [];
  /** Those that no step has read. */
  results: Turn[] = [];
  /** Where the user's last words are, if no step has read them. */
  question: number | undefined;

  constructor(readonly turns: Turn[]) {
    for (const [index, turn] of turns.entries()) {
      if (turn.role === "compaction") this.added = [];
      if (turn.role === "user" && turn.text?.trim()) [this.question, this.routes] = [index, []];
      if (turn.role === "tool") this.results.push(turn);
      if (turn.record) this.#read(turn.record);
    }
  }

  /** Whether this agent's first request is yet to be made, and no earlier exchange can be in a cache. */
  get isNew(): boolean {
    const hasReplies = this.turns.slice(0, this.question).some((turn) => turn.role === "assistant");
    return !hasReplies && !this.turns.some((turn) => turn.record);
  }

  /**
   * The turns that help to route the user's message at this index.
   *
   * The tools of earlier messages are still shown, so only the last reply is news, and what the user has said since.
   * More would pull a new topic toward the old one.
   */
  context(index: number): Turn[] {
    const spoken = this.turns.slice(0, index).filter((turn) => turn.role === "user" || turn.role === "assistant");
    if (!this.turns.some((turn) => turn.record)) return spoken;
    const reply = spoken.filter((turn) => turn.role === "assistant" && turn.text?.trim()).slice(-1);
    const unanswered = spoken.slice(spoken.map((turn) => turn.role).lastIndexOf("assistant") + 1);
    return [...reply, ...unanswered.filter((turn) => turn.text?.trim())];
  }

  /** The tools that the model has called, latest first. */
  get called(): string[] {
    return distinct(this.turns.flatMap((turn) => turn.called ?? []).reverse());
  }

  #read(record: StepRecord): void {
    [this.question, this.results] = [undefined, []];
    this.declared.push(...(record.declared ?? []));
    this.added.push(...(record.added ?? []));
    this.routes.push(...(record.routes ?? []));
    this.found = [...this.found, ...foundIn(record)].filter((name) => !this.added.includes(name));
  }
}

/** The tools that a step's searches found. */
export function foundIn(record: StepRecord): string[] {
  return Object.values(record.calls ?? {}).flatMap((call) => call.found ?? []);
}

export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** The text in a message's content, which is a string or a list of blocks in every provider's API. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content
    .map((block) => block?.text)
    .filter((text) => typeof text === "string")
    .join("\n");
}

/** A message's content with text at its end. */
export function withText(content: unknown, text: string, blockType = "text"): string | Json[] {
  if (Array.isArray(content)) return [...content, { type: blockType, text }];
  return content ? `${content}\n\n${text}` : text;
}

/** No request can carry a lone surrogate, such as one left by cutting a text. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "?");
}
