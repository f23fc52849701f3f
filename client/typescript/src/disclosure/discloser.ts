/** What an adapter holds: one agent's steps and reports. */

import type { Body, Call } from "../blocks.js";
import type { Client } from "../client.js";
import { Conversation, textOf, type CallRecord, type Json, type StepRecord, type Turn } from "./conversation.js";
import { callTool, searchTool, type Tools } from "./definitions.js";
import { Finder, MAX_TOOLS } from "./finder.js";
import type { Way } from "./providers.js";
import { Step } from "./step.js";

/** How an agent's tools are revealed to its model. */
export interface DisclosureOptions {
  /** The most tools to pick for a message or a search. Defaults to 10. */
  k?: number;
  /** Tools to show from the start, beside those. */
  always?: string[];
  /** Whether to use the provider's own way to reveal a tool, where the model has one. Defaults to true. */
  native?: boolean;
}

/** Serves every conversation of one agent, and keeps nothing of any. `names` are those of all the agent's tools. */
export class Discloser {
  readonly search;
  readonly caller;
  readonly #finder: Finder;
  readonly #k: number;
  readonly #always: string[];

  constructor(
    private readonly turnout: Client,
    private readonly catalog: string,
    names: Iterable<string>,
    { k = 10, always = [] }: DisclosureOptions,
  ) {
    if (typeof turnout?.route !== "function") throw new TypeError("the first argument must be a Client");
    if (!Number.isInteger(k) || k < 1 || k > MAX_TOOLS) throw new RangeError(`k must be from 1 to ${MAX_TOOLS}`);
    const taken = new Set(names);
    this.search = searchTool(taken);
    this.caller = callTool(taken);
    this.#finder = new Finder(turnout, catalog);
    this.#k = k;
    this.#always = [always].flat();
    const unknown = this.#always.filter((name) => !taken.has(name));
    if (unknown.length) console.warn(`turnout-client: \`always\` names tools that "${catalog}" lacks: ${unknown}`);
  }

  /** This agent's record in a message or its metadata. */
  readonly recordIn = (metadata: Json | undefined): StepRecord | undefined =>
    metadata?.turnout?.catalog === this.catalog ? metadata.turnout : undefined;

  /** Makes the next step. `pinned` adds to `always`. */
  step(tools: Tools, turns: Iterable<Turn>, way: Way, pinned: Iterable<string> = []): Step {
    return new Step({
      finder: this.#finder,
      k: this.#k,
      way,
      tools,
      pinned: [...this.#always, ...pinned].filter((name) => tools.has(name)),
      search: this.search,
      caller: way === "text" ? this.caller : undefined,
      conversation: new Conversation([...turns]),
      record: { catalog: this.catalog },
    });
  }

  /** Runs the client's `call` block, for a tool by the agent's name for it. A call with no route reports nothing. */
  reporting<T>(tool: string, record: CallRecord | undefined, body: Body<Call, T>): Promise<T> {
    return this.turnout.call({ route_id: record?.route_id ?? null }, `${this.catalog}/${tool}`, async (call) => {
      const output = await body(call);
      // An MCP server's failure is a result, in words that Turnout judges.
      if (isMcpError(output)) Object.assign(call, { outcome: "rejected", message: textOf(output.content) });
      return output;
    });
  }
}

export function isMcpError(output: unknown): output is Json {
  return (output as Json | undefined)?.isError === true;
}
