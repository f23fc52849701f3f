// The TypeScript client's agents. agents.py runs this in the client's folder, and answers each call of a tool.
import { createInterface } from "node:readline";

import { createAnthropic } from "@ai-sdk/anthropic";
import { openai as openaiProvider } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText, jsonSchema, stepCountIs } from "ai";
import OpenAI from "openai";
import { Client, Toolbox, withTurnout } from "turnout-client";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const receive = async () => JSON.parse((await lines.next()).value ?? "null");
const send = (message) => console.log(JSON.stringify(message));

const { kind, api, model, instructions, maxRequests, tools, url, token, catalog } = await receive();
const turnout = new Client({ url, token, timeoutMs: 120_000 });

async function execute(name, args) {
  send({ call: name, arguments: args });
  return (await receive()).result;
}

function loop() {
  const toolbox = new Toolbox(turnout, catalog, tools, { api, model, execute });
  const [anthropic, openai] = [new Anthropic(), new OpenAI()];
  const system = { role: "system", content: instructions };
  const create = {
    anthropic: (request) => anthropic.beta.messages.create({ max_tokens: 1024, system: instructions, ...request }),
    "openai-responses": (request) => openai.responses.create({ instructions, ...request }),
    openai: (request) => openai.chat.completions.create({ ...request, messages: [system, ...request.messages] }),
  }[api];
  return async (messages) => {
    while (await toolbox.run(messages, await create(await toolbox.request(messages))));
    return messages;
  };
}

function aiSdk() {
  const provider = {
    anthropic: createAnthropic({ baseURL: process.env.OPENAI_BASE_URL }), // this one's has /v1 too
    "openai-responses": openaiProvider.responses,
    openai: openaiProvider.chat,
  }[api];
  const entries = tools.map(({ name, description, input_schema }) => [
    name,
    { description, inputSchema: jsonSchema(input_schema), execute: (args) => execute(name, args) },
  ]);
  const agent = withTurnout(turnout, catalog, { model: provider(model), tools: Object.fromEntries(entries) });
  return async (messages) => {
    const result = await generateText({ ...agent, instructions, messages, stopWhen: stepCountIs(maxRequests) });
    return [...messages, ...result.responseMessages];
  };
}

const answer = kind === "loop" ? loop() : aiSdk();
for (let turn; (turn = await receive());) {
  send({ history: await answer([...turn.history, { role: "user", content: turn.text }]) });
}
