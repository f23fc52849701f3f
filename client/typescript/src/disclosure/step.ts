/** One request to the model: what it reveals, and what becomes of the calls in its reply. */

import { distinct, foundIn, type CallRecord, type Conversation, type Json, type StepRecord } from "./conversation.js";
import { MAX_STEPS, asObject, toolsBlock, type Definition, type Tools } from "./definitions.js";
import { MAX_TOOLS, type Finder, type Found, type Query } from "./finder.js";
import type { Way } from "./providers.js";
import { named, spelledOut } from "./words.js";

const MAX_NAMED = 20; // tools that one step reveals because a text names them
const MAX_SPELLED_OUT = 3; // the same for a name in plain words, which may be chance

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
    fresh.push(...this.#mentioned(fresh));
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
    const { turns, called } = this.conversation;
    const include = distinct([...called, ...this.#seen()]).filter((name) => this.tools.has(name));
    const found = await this.#find({
      text: turns[index]?.text ?? "",
      k: this.k,
      context: turns.slice(0, index),
      include,
    });
    if (found.note) this.record.note = found.note;
    return [...(found.fits ? found.ranked : []), ...found.unrouted];
  }

  /** The tools that the latest results name, or the description of a tool that is new or was just used. */
  #mentioned(fresh: string[]): string[] {
    const { tools, conversation } = this;
    const results = conversation.results
      .map(({ text = "", called }) => ({ text, speaker: called?.[0] ?? "" }))
      .filter(({ speaker }) => speaker !== this.search.name); // its note names a tool that is down
    const loosely = results.flatMap(({ text, speaker }) => spelledOut(text, speaker, tools));
    let mentioned = results.flatMap(({ text, speaker }) => named(text, speaker, tools));
    mentioned.push(...this.#unseen(loosely).slice(0, MAX_SPELLED_OUT));
    let speakers = [...results.map(({ speaker }) => speaker), ...fresh, ...(conversation.isNew ? this.pinned : [])];
    const chosen: string[] = [];
    // A tool that is revealed so may name another.
    while (mentioned.length || speakers.length) {
      mentioned.push(...speakers.flatMap((speaker) => named(descriptions(tools.get(speaker)), speaker, tools)));
      const unseen = this.#unseen(mentioned).filter((name) => !fresh.includes(name) && !chosen.includes(name));
      [speakers, mentioned] = [unseen.slice(0, MAX_NAMED - chosen.length), []];
      chosen.push(...speakers);
    }
    return chosen;
  }

  async #search(given: Json): Promise<CallRecord> {
    const steps = texts(given.steps).slice(0, MAX_STEPS);
    const text = texts(given.query).join(" ") || steps.join(" ");
    if (!text) return { answer: 'Error: say what you need to do, as in {"query": "refund an order"}.' };
    const count = Math.max(this.k, steps.length);
    const found = await this.#find({ text, k: Math.min(2 * count, MAX_TOOLS), steps });
    // A model that searches has seen some of the best matches, and wants others.
    const fresh = this.#unseen(found.ranked).slice(0, count);
    const names = [...found.ranked.filter((name, rank) => rank < count || fresh.includes(name)), ...found.unrouted];
    if (!names.length) return { answer: found.note ?? "No tool was found. Try other words." };
    const answer = `You can now use: ${names.join(", ")}.`;
    const note = found.fits ? found.note : "Probably none of them does this. Try other words, or tell the user.";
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

/** A tool's description and those of its parameters, which often say where a value comes from. */
function descriptions(tool: Definition | undefined): string {
  const parameters = Object.values<Json | null>(tool?.input_schema.properties ?? {});
  return texts([tool?.description, ...parameters.map((schema) => schema?.description)]).join("\n");
}
