/** One request to the model: what it reveals, and what becomes of the calls in its reply. */

import { distinct, foundIn, type CallRecord, type Conversation, type Json, type StepRecord } from "./conversation.js";
import { MAX_STEPS, asObject, toolsBlock, type Definition, type Tools } from "./definitions.js";
import { MAX_TOOLS, type Finder, type Found, type Query } from "./finder.js";
import { mentioned } from "./mentions.js";
import { FOR_A_MESSAGE, FOR_A_SEARCH, pick, raised } from "./picking.js";
import type { Way } from "./providers.js";

export interface ModelCall {
  id: string;
  name: string;
  /** An object, or JSON text. */
  arguments: unknown;
}

export interface StepFields {
  finder: Finder;
  k: number;
  way: Way;
  /** Those that may be hidden. */
  tools: Tools;
  /** Of those, the ones that are in every request's `tools`. */
  pinned: string[];
  search: Definition;
  /** `call_tool`, if tools are revealed as text. */
  caller: Definition | undefined;
  conversation: Conversation;
  record: StepRecord;
}

export interface Step extends StepFields {}

/** Run `reveal` before the request and `resolve` for each call after it. Then keep `record` with the conversation. */
export class Step {
  constructor(fields: StepFields) {
    Object.assign(this, fields);
  }

  get ownTools(): Definition[] {
    return this.caller ? [this.search, this.caller] : [this.search];
  }

  /** The tools of the request's `tools`, in the agent's order. */
  get shown(): Definition[] {
    const names = new Set([...this.pinned, ...this.conversation.declared, ...(this.record.declared ?? [])]);
    return [...this.tools.values()].filter((tool) => names.has(tool.name));
  }

  /** The others, to leave out or to defer. */
  get hidden(): Definition[] {
    const shown = new Set(this.shown);
    return [...this.tools.values()].filter((tool) => !shown.has(tool));
  }

  /** The tools that the model had before this step, oldest first. */
  get earlier(): string[] {
    return [...this.conversation.declared, ...this.conversation.added, ...this.pinned];
  }

  /** The tools that a step revealed at its request's end, less any that the agent no longer has. */
  added(record: StepRecord | undefined): Definition[] {
    return this.named(record?.added ?? []);
  }

  named(names: string[]): Definition[] {
    return names.flatMap((name) => this.tools.get(name) ?? []);
  }

  /** What a step appended to its request's last message. */
  text(record: StepRecord | undefined): string {
    const added = this.added(record);
    const block = this.caller && added.length ? toolsBlock(added, this.caller.name) : "";
    return [block, record?.note].filter(Boolean).join("\n\n");
  }

  /** Chooses the tools that this request reveals. `forced` is the one that its tool choice names. */
  async reveal(forced?: string): Promise<void> {
    const { conversation, record } = this;
    // A provider forces only a tool of `tools`.
    if (forced && this.hidden.some((tool) => tool.name === forced)) record.declared = [forced];
    const routed = conversation.question === undefined ? [] : await this.#routeQuestion(conversation.question);
    const fresh = this.#unseen([...routed, ...conversation.found, ...conversation.called]);
    // A search's answer also names tools that it didn't reveal.
    const results = conversation.results.filter((turn) => !turn.called?.includes(this.search.name));
    fresh.push(...mentioned(results, [...fresh, ...this.pinned], this.tools, new Set([...this.#seen(), ...fresh])));
    // With the other two ways an added tool is as good as a declared one, and all conversations can share `tools`.
    if (conversation.isNew && (this.way === "text" || this.way === "tool_reference")) {
      const room = Math.max(MAX_TOOLS - this.pinned.length, 0); // OpenAI takes 128, with the agent's other tools
      record.declared = [...(record.declared ?? []), ...fresh.splice(0, room)];
    }
    if (fresh.length) record.added = fresh;
  }

  /** Answers a search, or replaces a `call_tool` with the call that it makes. The record says what became of it. */
  async resolve(made: ModelCall): Promise<[ModelCall, CallRecord]> {
    let [call, outcome]: [ModelCall, CallRecord] = [made, {}];
    if (made.name === this.search.name) outcome = await this.#search(asObject(made.arguments) ?? {});
    if (made.name === this.caller?.name) [call, outcome] = this.#unwrapped(made);
    const routeId = this.tools.has(call.name) && (await this.#routeFor(call.name));
    if (routeId) outcome.route_id = routeId;
    this.record.calls = { ...this.record.calls, [call.id]: outcome };
    return [call, outcome];
  }

  /** Makes up a search that found these tools, for a model that loads a tool only from a search's result. */
  searchFor(names: string[], position: number): ModelCall {
    return { id: `toolu_turnout_${position}`, name: this.search.name, arguments: { query: names.join(", ") } };
  }

  /** The tools that the model has or is about to get, latest first. */
  #seen(): string[] {
    const { declared = [], added = [] } = this.record;
    return [...this.earlier, ...declared, ...added, ...foundIn(this.record)].reverse();
  }

  #unseen(names: string[]): string[] {
    const seen = new Set(this.#seen());
    return distinct(names).filter((name) => this.tools.has(name) && !seen.has(name));
  }

  async #find(query: Query): Promise<Found> {
    const found = await this.finder.find(query, this.tools);
    if (found.listing) this.record.routes = [...(this.record.routes ?? []), found.listing];
    return found;
  }

  async #routeQuestion(index: number): Promise<string[]> {
    const { conversation, k, tools } = this;
    const text = conversation.turns[index]?.text ?? "";
    const include = distinct([...conversation.called, ...this.#seen()]).filter((name) => tools.has(name));
    const { ranked, unrouted, note } = await this.#find({ text, k, context: conversation.context(index), include });
    if (note) this.record.note = note;
    return [...pick(FOR_A_MESSAGE, conversation.isNew ? raised(ranked) : ranked, tools), ...unrouted];
  }

  async #search(given: Json): Promise<CallRecord> {
    const steps = texts(given.steps).slice(0, MAX_STEPS);
    const text = texts(given.query).join(" ") || steps.join(" ");
    if (!text) return { answer: 'Error: say what you need to do, as in {"query": "refund an order"}.' };
    const found = await this.#find({ text, k: Math.max(this.k, steps.length), steps });
    const thrift = { ...FOR_A_SEARCH, sure: Math.max(FOR_A_SEARCH.sure, steps.length) };
    const names = [...pick(thrift, found.ranked, this.tools), ...found.unrouted];
    if (!names.length) return { answer: found.note ?? "No tool was found. Try other words." };
    const leftOut = this.#unseen(found.ranked.map(([name]) => name)).filter((name) => !names.includes(name));
    const notes = [found.note];
    if (!found.fits) notes.push("Probably none of them does this. Try other words, or tell the user.");
    else if (leftOut.length) notes.push(`To load one of these, search for its name: ${leftOut.join(", ")}.`);
    const answer = `You can now use: ${names.join(", ")}.`;
    const note = notes.filter(Boolean).join(" ");
    return note ? { found: names, answer: `${answer} ${note}`, note } : { found: names, answer };
  }

  #unwrapped(call: ModelCall): [ModelCall, CallRecord] {
    const { name, arguments: given, ...others } = asObject(call.arguments) ?? {};
    if (!this.tools.has(name)) {
      const advice = `Call a tool of your own list directly, or find one with ${this.search.name}.`;
      return [call, { answer: `Error: ${call.name} has no tool named ${JSON.stringify(name)}. ${advice}` }];
    }
    const args = asObject(given);
    if (!args || Object.keys(others).length) {
      return [call, { answer: `Error: give all the arguments of ${name} as one object, under \`arguments\`.` }];
    }
    return [{ id: call.id, name, arguments: args }, { wrapped: true }];
  }

  /** The route that takes a tool's outcome: the first that listed it since the user's last message. */
  async #routeFor(name: string): Promise<string | undefined> {
    const listed = () =>
      [...this.conversation.routes, ...(this.record.routes ?? [])].find(({ tools }) => tools.includes(name));
    // A route for its own name counts the outcome, and says nothing of the user's words.
    if (!listed()) await this.#find({ text: name, k: 1, include: [name] });
    return listed()?.route_id;
  }
}

function texts(value: unknown): string[] {
  return [value].flat().filter((text): text is string => typeof text === "string" && text.trim() !== "");
}
