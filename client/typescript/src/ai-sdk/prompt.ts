/** Reads and extends the prompt that the AI SDK gives a model. A step's record is on the parts of its reply. */

import { textOf, type CallRecord, type Json, type StepRecord, type Turn } from "../disclosure/conversation.js";
import { asResponses, noSuchTool, type Definition } from "../disclosure/definitions.js";
import type { Discloser } from "../disclosure/discloser.js";
import type { Step } from "../disclosure/step.js";

const NO_SUCH_TOOL = "Model tried to call unavailable tool"; // the SDK's message goes on to list every tool

/** The record of the step that a message answered. Each part has it as it was then, so the fullest is the last. */
export function recordOf(message: Json, discloser: Discloser): StepRecord | undefined {
  if (message.role !== "assistant") return undefined;
  const calls = (record: StepRecord) => Object.keys(record.calls ?? {}).length;
  const records = partsOf(message).flatMap((part) => discloser.recordIn(part.providerOptions) ?? []);
  return records.sort((a, b) => calls(b) - calls(a))[0];
}

export function* turnsOf(prompt: Json[], discloser: Discloser): Iterable<Turn> {
  for (const message of prompt) {
    const parts = partsOf(message);
    const text = textOf(parts.filter((part) => part.type === "text"));
    if (message.role === "user") yield { role: "user", text };
    if (message.role === "assistant") {
      const called = parts.filter((part) => part.type === "tool-call").map((part) => part.toolName);
      yield { role: "assistant", text, called, record: recordOf(message, discloser) };
      if (parts.some((part) => part.providerOptions?.anthropic?.type === "compaction")) yield { role: "compaction" };
    }
    for (const result of resultsOf(message))
      yield { role: "tool", text: said(result.output), called: [result.toolName] };
  }
}

/** The results in a tool's message, as the model is to read them. */
export function resultsOf(message: Json | undefined): Json[] {
  return message?.role === "tool" ? partsOf(message).filter(isResult).map(withoutToolList) : [];
}

/** The prompt as it is sent: each step's reveals stand before its reply, and each call is as the model made it. */
export function written(prompt: Json[], step: Step, discloser: Discloser): Json[] {
  const sent: Json[] = [];
  let calls: Record<string, CallRecord> = {}; // of the last reply
  for (const message of prompt) {
    if (message.role === "assistant") {
      const record = recordOf(message, discloser);
      if (record) reveal(sent, record, calls, step);
      calls = record?.calls ?? {};
    }
    const asMade = (part: Json) => (calls[part.toolCallId]?.wrapped && step.caller ? wrapped(part, step.caller) : part);
    const isText = typeof message.content === "string";
    sent.push(isText ? message : { ...message, content: partsOf(message).map(withoutToolList).map(asMade) });
  }
  reveal(sent, step.record, calls, step);
  return sent;
}

/** Adds what one step revealed to the messages before its reply. `calls` are those that they answer last. */
function reveal(sent: Json[], record: StepRecord, calls: Record<string, CallRecord>, step: Step): void {
  let added = step.caller ? [] : step.added(record);
  const texts = [step.text(record)];
  if (step.way === "tool_reference" || step.way === "tool_addition") {
    for (const result of sent.at(-1)?.role === "tool" ? partsOf(sent.at(-1)) : []) {
      const search = calls[result.toolCallId];
      const loaded = added.filter((tool) => search?.found?.includes(tool.name));
      if (!loaded.length) continue;
      result.output = references(loaded);
      added = added.filter((tool) => !loaded.includes(tool));
      texts.push(search?.note ?? ""); // a result can't have text beside references
    }
  }
  const text = texts.filter(Boolean).join("\n\n");
  if (text) append(sent, text, step);
  if (added.length) sent.push(...adding(added, step, sent.length));
}

/** Some providers take no user's message after a result, so there the text joins the result. */
function append(sent: Json[], text: string, step: Step): void {
  const last = sent.at(-1);
  const result = last?.role === "tool" && step.caller ? partsOf(last).filter(isResult).at(-1) : undefined;
  if (result) result.output = extended(result.output, text);
  else if (last?.role === "user") last.content = [...partsOf(last), { type: "text", text }];
  else sent.push({ role: "user", content: [{ type: "text", text }] });
}

function extended(output: Json, text: string): Json {
  if (output.type === "content") return { ...output, value: [...output.value, { type: "text", text }] };
  const type = output.type.startsWith("error") ? "error-text" : "text";
  return { type, value: `${said(output)}\n\n${text}`, providerOptions: output.providerOptions };
}

/** The messages that add tools which the model didn't search for, in the provider's own way. */
function adding(tools: Definition[], step: Step, position: number): Json[] {
  const system = (providerOptions: Json) => [{ role: "system", content: "", providerOptions }];
  if (step.way === "additional_tools") return system({ openai: { additionalTools: tools.map(asResponses) } });
  const names = tools.map((tool) => tool.name);
  if (step.way === "tool_addition") {
    return system({ anthropic: { toolChanges: names.map((toolName) => ({ type: "tool_addition", toolName })) } });
  }
  const { id: toolCallId, name: toolName, arguments: input } = step.searchFor(names, position);
  return [
    { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName, input }] },
    { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output: references(tools) }] },
  ];
}

function references(tools: Definition[]): Json {
  const options = tools.map((tool) => ({ anthropic: { type: "tool-reference", toolName: tool.name } }));
  return { type: "content", value: options.map((providerOptions) => ({ type: "custom", providerOptions })) };
}

/** A call or its result, under `call_tool` again. */
function wrapped(part: Json, caller: Definition): Json {
  const input = part.type === "tool-call" && { input: { name: part.toolName, arguments: part.input } };
  return { ...part, toolName: caller.name, ...input };
}

/** A copy of a part, in which an unknown tool's error doesn't name all the others. */
function withoutToolList(part: Json): Json {
  const isUnknown = part.output?.type === "error-text" && part.output.value.includes(NO_SUCH_TOOL);
  return isUnknown ? { ...part, output: { type: "error-text", value: noSuchTool(part.toolName) } } : { ...part };
}

function said({ type, value, reason }: Json): string {
  if (type === "execution-denied") return reason ?? "The call was denied.";
  if (type === "content") return textOf(value);
  return type.endsWith("json") ? JSON.stringify(value) : value;
}

function isResult(part: Json): boolean {
  return part.type === "tool-result";
}

function partsOf(message: Json | undefined): Json[] {
  return Array.isArray(message?.content) ? message.content : [];
}
