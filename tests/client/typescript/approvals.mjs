import assert from "node:assert/strict";
import test from "node:test";

import { Refused } from "turnout-client";

import { connect, status } from "./rig.mjs";

const ONE = ["till", "sql", { statement: "update drawers set cash = cash + 1 where id = 1 /* node */ returning cash" }];
const BOTH = ["till", "sql", { statement: "update drawers set cash = cash + 1 /* node */" }];
const CASH = { statement: "select cash from drawers where id = 1" };
const never = () => assert.fail("the block ran");

test("a lost reply commits once, and a doubt names its request id", async () => {
  const { turnout, wire } = connect({ retries: 0 });
  const [[cash]] = (await turnout.admit("till", "sql", CASH, { execute: true })).result.rows;
  wire.faults.push("lost");
  const named = (error) => error.message.includes(wire.bodies.at(-1).request_id);
  await assert.rejects(turnout.admit(...ONE, { execute: true }), named);
  const again = await turnout.admit(...ONE, { execute: true, request_id: wire.bodies.at(-1).request_id });
  assert.deepEqual(again.result.rows, [[cash + 1]]);
  assert.equal((await turnout.admit(...ONE, { execute: true })).code, "repeated");
  assert.deepEqual((await turnout.admit(...ONE, { execute: true, request_id: crypto.randomUUID() })).result.rows, [[cash + 2]]);
});

test("a gated block refuses a database", async () => {
  const { turnout } = connect();
  await assert.rejects(turnout.gated(...ONE, never), Refused);
  await assert.rejects(turnout.gated(...ONE, never, { execute: true }), TypeError);
});

test("an agent waits for the answer through an outage", async () => {
  const [{ turnout: agent, wire }, { turnout }] = [connect({ token: process.env.AGENT_TOKEN, retries: 0 }), connect()];
  const { decision_id } = await agent.admit(...BOTH, { execute: true });
  assert.equal((await agent.waitForApproval(decision_id, { timeoutMs: 200 })).approval, "waiting");
  assert.ok((await turnout.approvals()).some((each) => each.decision_id === decision_id));
  wire.faults.push(status(503));
  const waiting = agent.waitForApproval(decision_id);
  await turnout.answer(decision_id, true, { note: "go on" });
  assert.equal((await waiting).note, "go on");
  assert.equal((await agent.admit(...BOTH, { execute: true, approval: decision_id })).executed, true);
});

test("a write's rows are read, and its undo outlasts a lost reply", async () => {
  const { turnout, wire } = connect();
  const write = { statement: "update drawers set cash = cash + 7 where id = 1" };
  const { decision_id, undoable } = await turnout.admit("till", "sql", write, { execute: true });
  const [{ table, before, after }] = (await turnout.changes(decision_id, { brief: true })).changes;
  assert.deepEqual([undoable, table, after.cash], [true, "drawers", before.cash + 7]);
  assert.equal((await turnout.undo(decision_id, { dry_run: true })).executed, false);
  wire.faults.push("lost");
  const undone = await turnout.undo(decision_id);
  assert.deepEqual([undone.executed, undone.replayed], [true, true]);
  assert.deepEqual((await turnout.admit("till", "sql", CASH, { execute: true })).result.rows, [[before.cash]]);
});
