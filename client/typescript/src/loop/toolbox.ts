/** The tools of a loop that you write yourself. */

import type { Client } from "../client.js";
import { wellFormed, type CallRecord, type Json } from "../disclosure/conversation.js";
import { noSuchTool } from "../disclosure/definitions.js";
import { Discloser, isMcpError, type DisclosureOptions } from "../disclosure/discloser.js";
import type { ModelCall, Step } from "../disclosure/step.js";
import { asJson } from "../json.js";
import { Messages } from "./anthropic.js";
import type { Api, Result } from "./api.js";
import { ChatCompletions } from "./chat.js";
import { Responses } from "./responses.js";
import { BadArguments, GivenTools, type Execute, type ToolboxTool } from "./tools.js";

/** The arguments that a toolbox gives each API. Their types are the provider's, which only the caller knows. */
export interface ModelRequests {
  anthropic: { model: string; tools: any[]; messages: any[]; betas?: string[] };
  "openai-responses": { model: string; tools: any[]; input: any[] };
  openai: { model: string; tools: any[]; messages: any[] };
}

export interface ToolboxOptions<Name extends keyof ModelRequests> extends DisclosureOptions {
  /** Anthropic's Messages, OpenAI's Responses, or Chat Completions (`"openai"`). */
  api: Name;
  /** The model's name, which says how a tool can be revealed. */
  model: string;
  execute?: Execute;
}

/**
 * Reveals tools to a model as they are needed, runs its calls, and reports how each went.
 *
 * It serves any number of conversations, and keeps nothing of any. What it must remember goes in `messages`, under the
 * key `turnout`.
 */
export class Toolbox<Name extends keyof ModelRequests> {
  readonly #model: string;
  readonly #api: Api;
  readonly #tools: GivenTools;
  readonly #discloser: Discloser;

  /** `catalog` is the name under which the tools are uploaded. Give each agent its own. */
  constructor(turnout: Client, catalog: string, tools: Iterable<ToolboxTool>, options: ToolboxOptions<Name>) {
    if (typeof options?.model !== "string") throw new TypeError("a Toolbox needs the options `api` and `model`");
    this.#model = options.model;
    this.#api = apiOf(options);
    this.#tools = new GivenTools(tools, options.execute);
    const names = [...this.#tools.definitions.keys(), ...this.#tools.hosted.map((tool) => tool.name)];
    this.#discloser = new Discloser(turnout, catalog, names, options);
  }

  /** The arguments for the provider's `create` or `stream`: the model, the tools and the conversation. */
  async request(messages: object[]): Promise<ModelRequests[Name]> {
    if (!Array.isArray(messages) || !messages.length) {
      throw new TypeError('messages must be a list, such as [{ role: "user", content: "..." }]');
    }
    const { recordIn } = this.#discloser;
    const [step, last] = [this.#step(messages), messages.length - 1];
    // With a record, this request was made before, and is made again the same.
    if (!recordIn(messages[last])) {
      await step.reveal();
      messages[last] = { ...messages[last], turnout: step.record };
    }
    const request = this.#api.request(messages, recordIn, step, this.#tools.hosted);
    return { model: this.#model, ...request } as ModelRequests[Name];
  }

  /** Appends a reply to `messages`, with the results of its calls. Returns whether the model must be asked again. */
  async run(messages: object[], reply: object): Promise<boolean> {
    if (!["content", "output", "choices"].some((field) => Array.isArray((reply as Json)?.[field]))) {
      throw new TypeError("run takes the model's whole reply: await it, or its stream's final one");
    }
    const step = this.#step(messages);
    const { replied, calls } = this.#api.read(reply, step);
    if (!calls.length) {
      messages.push(...replied);
      return (reply as Json).stop_reason === "pause_turn"; // the provider goes on with its own tools
    }
    const resolved = [];
    for (const call of calls) resolved.push(await step.resolve(call));
    const results = await Promise.all(resolved.map(([call, record]) => this.#result(call, record)));
    const answers = this.#api.answers(results, replied, step);
    messages.push(...replied.slice(0, -1), { ...replied.at(-1), turnout: step.record }, ...answers);
    return true;
  }

  #step(messages: Json[]): Step {
    const turns = this.#api.turns(messages, this.#discloser.recordIn);
    return this.#discloser.step(this.#tools.definitions, turns, this.#api.way);
  }

  async #result(call: ModelCall, record: CallRecord): Promise<Result> {
    const answer = record.answer ?? (this.#tools.canRun(call.name) ? undefined : noSuchTool(call.name));
    if (answer) return { call, record, text: answer, failed: answer.startsWith("Error:") };
    try {
      const output = await this.#discloser.reporting(call.name, record, (report) =>
        this.#tools.run(call.name, call.arguments).catch((error) => {
          if (error instanceof BadArguments) report.outcome = "bad_arguments";
          throw error;
        }),
      );
      return { call, record, text: wellFormed(asText(output)), failed: isMcpError(output) };
    } catch (error: any) {
      return { call, record, text: wellFormed(`Error: ${error?.message || error?.name || error}`), failed: true };
    }
  }
}

function apiOf({ api, model, native = true }: ToolboxOptions<keyof ModelRequests>): Api {
  if (api === "anthropic") return new Messages(model, native);
  if (api === "openai-responses") return new Responses(model, native);
  if (api === "openai") return new ChatCompletions();
  throw new TypeError(`api must be "anthropic", "openai-responses" or "openai", not ${JSON.stringify(api)}`);
}

/** The tool has run by now. An error here would tell the model that it hadn't, and the model would run it again. */
function asText(output: unknown): string {
  try {
    return typeof output === "string" ? output : new TextDecoder().decode(asJson(output ?? null, { exact: false }));
  } catch {
    return String(output);
  }
}
