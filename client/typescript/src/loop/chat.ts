/** OpenAI's Chat Completions, which most other providers serve too. It has no way to add a tool. */

import { textOf, withText, type Json, type Turn } from "../disclosure/conversation.js";
import { asFunction } from "../disclosure/definitions.js";
import type { ModelCall, Step } from "../disclosure/step.js";
import { bare, replayable, type Api, type RecordOf, type Result } from "./api.js";

export class ChatCompletions implements Api {
  readonly way = "text";

  *turns(messages: Json[], recordOf: RecordOf): Iterable<Turn> {
    const names = new Map<string, string[]>(); // by the call's id
    for (const message of messages) {
      const [role, text, record] = [message.role, textOf(message.content), recordOf(message)];
      const calls = callsOf(message);
      for (const call of calls) names.set(call.id, [call.name]);
      if (role === "assistant") yield { role, text, called: calls.map((call) => call.name), record };
      else if (role === "user" || role === "tool")
        yield { role, text, called: names.get(message.tool_call_id), record };
      else yield { role: "tool", record };
    }
  }

  request(messages: Json[], recordOf: RecordOf, step: Step, hosted: Json[]): Json {
    const sent = messages.map((message) => {
      const text = step.text(recordOf(message));
      return text ? { ...bare(message), content: withText(message.content, text) } : bare(message);
    });
    const tools = [...step.shown, ...step.ownTools].map((tool) => ({ type: "function", function: asFunction(tool) }));
    return { messages: sent, tools: [...hosted, ...tools] };
  }

  read(reply: Json) {
    const message = replayable(reply.choices[0].message);
    if (!message.tool_calls?.length) delete message.tool_calls; // the API refuses an empty list
    return { replied: [message], calls: callsOf(message) };
  }

  answers(results: Result[]): Json[] {
    return results.map(({ call, text }) => ({ role: "tool", tool_call_id: call.id, content: text }));
  }
}

function callsOf(message: Json): ModelCall[] {
  const made: Json[] = (message.tool_calls ?? []).filter((call: Json) => call.function);
  return made.map((call) => ({ id: call.id, name: call.function.name, arguments: call.function.arguments }));
}
