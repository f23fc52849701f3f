/** OpenAI's Responses. Turnout is its `tool_search` where the model has that, and a function elsewhere. */

import { textOf, withText, type Json, type Turn } from "../disclosure/conversation.js";
import { asResponses } from "../disclosure/definitions.js";
import { hasToolSearch, responsesWay, type Way } from "../disclosure/providers.js";
import type { Step } from "../disclosure/step.js";
import { bare, replayable, type Api, type RecordOf, type Result } from "./api.js";

export class Responses implements Api {
  readonly way: Way;
  readonly #isToolSearch: boolean;

  constructor(model: string, native: boolean) {
    this.way = native ? responsesWay(model) : "text";
    this.#isToolSearch = native && hasToolSearch(model);
  }

  *turns(items: Json[], recordOf: RecordOf): Iterable<Turn> {
    const names = new Map<string, string[]>(); // by the call's id
    for (const item of items) {
      const record = recordOf(item);
      if (item.type === "function_call") {
        names.set(item.call_id, [item.name]);
        yield { role: "assistant", called: [item.name], record };
      } else if (item.type === "function_call_output") {
        yield { role: "tool", text: textOf(item.output), called: names.get(item.call_id), record };
      } else if (item.role === "user" || item.role === "assistant") {
        yield { role: item.role, text: textOf(item.content), record };
      } else {
        yield { role: item.type === "compaction" ? "compaction" : "tool", record };
      }
    }
  }

  request(items: Json[], recordOf: RecordOf, step: Step, hosted: Json[]): Json {
    const input: Json[] = [];
    let loaded: string[] = []; // by the searches since the last step
    for (const item of items) {
      const record = recordOf(item);
      input.push(...extended(bare(item), step.text(record)));
      if (item.type === "tool_search_output") loaded.push(...item.tools.map((tool: Json) => tool.name));
      const added = step.caller ? [] : step.added(record).filter((tool) => !loaded.includes(tool.name));
      if (added.length) input.push({ type: "additional_tools", role: "developer", tools: added.map(asResponses) });
      if (record?.added) loaded = [];
    }
    const { description, input_schema: parameters } = step.search;
    const toolSearch = { type: "tool_search", execution: "client", description, parameters };
    const own = this.#isToolSearch ? [toolSearch] : step.ownTools.map(asResponses);
    return { input, tools: [...hosted, ...step.shown.map(asResponses), ...own] };
  }

  read(reply: Json, step: Step) {
    const replied: Json[] = replayable(reply.output);
    const calls = replied
      .filter((item) => item.type === "function_call" || isOurSearch(item))
      .map((item) => ({ id: item.call_id, name: item.name ?? step.search.name, arguments: item.arguments }));
    return { replied, calls };
  }

  answers(results: Result[], replied: Json[], step: Step): Json[] {
    const searches = new Set(replied.filter(isOurSearch).map((item) => item.call_id));
    const loaded = new Set(step.earlier);
    const [answers, notes]: [Json[], Json[]] = [[], []];
    for (const { call, record, text } of results) {
      if (!searches.has(call.id)) {
        answers.push({ type: "function_call_output", call_id: call.id, output: text });
        continue;
      }
      const fresh = (record.found ?? []).filter((name) => !loaded.has(name));
      for (const name of fresh) loaded.add(name);
      const tools = step.named(fresh).map((tool) => ({ ...asResponses(tool), defer_loading: true }));
      answers.push({ type: "tool_search_output", call_id: call.id, execution: "client", tools });
      if (record.note || !fresh.length) notes.push({ role: "developer", content: text }); // it has no room for words
    }
    return [...answers, ...notes];
  }
}

function isOurSearch(item: Json): boolean {
  return item.type === "tool_search_call" && item.execution === "client";
}

/** The item with text at its end, or after it if it is no user's message and no result. */
function extended(item: Json, text: string): Json[] {
  if (!text) return [item];
  if (item.type === "function_call_output") return [{ ...item, output: withText(item.output, text, "input_text") }];
  if (item.role === "user") return [{ ...item, content: withText(item.content, text, "input_text") }];
  return [item, { role: "user", content: text }];
}
