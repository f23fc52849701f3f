/** What a `Toolbox` needs of a provider's API. */

import type { CallRecord, Json, StepRecord, Turn } from "../disclosure/conversation.js";
import type { Way } from "../disclosure/providers.js";
import type { ModelCall, Step } from "../disclosure/step.js";

export type RecordOf = (message: Json) => StepRecord | undefined;

export interface Result {
  call: ModelCall;
  record: CallRecord;
  text: string;
  failed: boolean;
}

/** A step's record is on the last message of its request, and that of a reply's calls on the reply. */
export interface Api {
  readonly way: Way;
  /** Reads a conversation. */
  turns(messages: Json[], recordOf: RecordOf): Iterable<Turn>;
  /** The arguments of a request, but for its model. `hosted` are the provider's own tools. */
  request(messages: Json[], recordOf: RecordOf, step: Step, hosted: Json[]): Json;
  /** A reply as messages of the conversation, and its calls. */
  read(reply: Json, step: Step): { replied: Json[]; calls: ModelCall[] };
  /** The messages that answer a reply's calls. */
  answers(results: Result[], replied: Json[], step: Step): Json[];
}

// An SDK's helpers add these to a reply, and its API refuses them in a request.
const NOT_SENT = ["parsed", "parsed_arguments", "parsed_output", "created_by"];

/** A message without its record. */
export function bare({ turnout: _, ...message }: Json): Json {
  return message;
}

/** A part of a reply as it can be sent back. A call's arguments are kept as they are. */
export function replayable(part: any): any {
  if (Array.isArray(part)) return part.map(replayable);
  if (typeof part !== "object" || part === null) return part;
  const fields = Object.entries(part).filter(([key, value]) => value != null && !NOT_SENT.includes(key));
  const isArguments = (key: string) => key === "input" || key === "arguments";
  return Object.fromEntries(fields.map(([key, value]) => [key, isArguments(key) ? value : replayable(value)]));
}
