import assert from "node:assert/strict";
import test from "node:test";

import { Client } from "turnout-client";

test("an agent can't approve its own write, and the key can", async () => {
  const [agent, person] = [new Client({ timeoutMs: 60_000 }), new Client({ timeoutMs: 60_000, token: process.env.KEY })];
  const write = ["till", "sql", { statement: "delete from drawers" }];
  const { decision_id } = await agent.admit(...write, { execute: true });
  await assert.rejects(agent.answer(decision_id, true), { name: "TurnoutError", message: /key/ });
  await person.answer(decision_id, true);
  assert.equal((await agent.admit(...write, { execute: true, approval: decision_id })).executed, true);
});
