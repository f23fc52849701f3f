/** The tools that the AI SDK runs: the agent's, which report their outcomes, and Turnout's two. */

import type { CallRecord, Json } from "../disclosure/conversation.js";
import { asObject, type Definition } from "../disclosure/definitions.js";
import type { Discloser } from "../disclosure/discloser.js";
import { recordOf } from "./prompt.js";

const MAX_PENDING = 10_000; // a call that is refused or denied is never taken

/** Carries a call's record from the model's reply to its tool, which the SDK gives only the messages before it. */
export class PendingCalls {
  readonly #records = new Map<string, CallRecord>();

  constructor(private readonly discloser: Discloser) {}

  put(id: string, name: string, input: unknown, record: CallRecord): void {
    this.#records.set(this.#key(id, name, input), record);
    const [oldest = ""] = this.#records.keys();
    if (this.#records.size > MAX_PENDING) this.#records.delete(oldest);
  }

  /** A call that waited for approval may run in another process, and by then the messages have its record. */
  take(name: string, input: unknown, { toolCallId, messages = [] }: Json): CallRecord | undefined {
    const key = this.#key(toolCallId, name, input);
    const record = this.#records.get(key);
    this.#records.delete(key);
    const saved = (message: Json) => recordOf(message, this.discloser)?.calls?.[toolCallId] ?? [];
    return record ?? messages.flatMap(saved).at(-1);
  }

  /** Some providers number their calls from 0, so an id alone could give one conversation another's answer. */
  #key(id: string, name: string, input: unknown): string {
    const isOwn = name === this.discloser.search.name || name === this.discloser.caller.name;
    return JSON.stringify([id, name, isOwn && asObject(input)]); // another tool's schema may change its input
  }
}

/** `search_tools` or `call_tool`. Its answer was worked out when the model's reply came. */
export function ownTool({ name, description, input_schema }: Definition, pending: PendingCalls): Json {
  const jsonSchema = { input: () => structuredClone(input_schema) };
  return {
    description,
    inputSchema: {
      "~standard": { version: 1, vendor: "turnout", validate: (value: unknown) => ({ value }), jsonSchema },
    },
    strict: false,
    execute: (input: unknown, options: Json) => pending.take(name, input, options)?.answer ?? "Error: try again.",
  };
}

/** The tool, with its outcome reported. One without `execute` runs elsewhere, and is left as it is. */
export function reportingTool(name: string, tool: Json, pending: PendingCalls, discloser: Discloser): Json {
  if (!tool.execute) return tool;

  async function* streamed(outputs: AsyncIterable<unknown>, record: CallRecord | undefined) {
    let succeed!: (last: unknown) => void, fail!: (error: unknown) => void;
    const ended = new Promise((resolve, reject) => ([succeed, fail] = [resolve, reject]));
    const report = discloser.reporting(name, record, () => ended).catch(() => {}); // the error is thrown below
    try {
      let last;
      for await (last of outputs) yield last;
      succeed(last);
    } catch (error) {
      fail(error);
      throw error;
    } finally {
      fail(new DOMException("the reader stopped early", "AbortError")); // if it hasn't ended above
      await report;
    }
  }

  function execute(input: unknown, options: Json): unknown {
    const record = pending.take(name, input, options);
    let output: any;
    try {
      output = tool.execute(input, options);
    } catch (error) {
      output = Promise.reject(error);
    }
    return output?.[Symbol.asyncIterator] ? streamed(output, record) : discloser.reporting(name, record, () => output);
  }

  return { ...tool, execute };
}
