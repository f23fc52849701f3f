import assert from "node:assert/strict";
import test from "node:test";

import { Refused, TurnoutError, Unavailable } from "turnout-client";

import { connect, grid, status } from "./rig.mjs";

const SAFE = ["set_generator", { device: 2, p: 20, q: 0 }];
const HARMFUL = ["set_generator", { device: 2, p: 29, q: 0 }];
const never = () => assert.fail("the block ran");
const refused = (code) => (error) => error instanceof Refused && error.decision.code === code;

test("an admitted block holds the lease, and then advances the system", async () => {
  const [{ turnout }, name] = [connect(), await grid()];
  const lease = await turnout.gated(name, ...SAFE, async (lease) => {
    assert.equal((await turnout.admit(name, ...SAFE)).code, "busy");
    return lease;
  });
  assert.deepEqual([lease.tool, lease.arguments], SAFE);
  const { pending, stale, violations } = await turnout.system(name);
  assert.deepEqual([pending, stale, violations], [null, false, lease.decision.after]);
});

test("the block gets the action as it was clipped", async () => {
  const [{ turnout }, name] = [connect(), await grid()];
  const { state } = await turnout.system(name);
  state.available[2] = state.setpoints[2].p = 15;
  await turnout.putState(name, state, { observed_at: new Date(Date.now() + 1) });
  assert.equal(await turnout.gated(name, ...SAFE, (lease) => lease.arguments.p), 15);
});

test("without an admission the block never runs", async () => {
  const [{ turnout, wire }, name] = [connect({ retries: 0 }), await grid()];
  await assert.rejects(turnout.gated(name, ...HARMFUL, never), refused("worsens"));
  await assert.rejects(turnout.gated("no such system", ...SAFE, never), TurnoutError);
  await assert.rejects(turnout.gated(name, ...SAFE, never, { dry_run: true }), TypeError);
  await assert.rejects(turnout.gated(name, "set_generator", { device: 2, p: NaN, q: 0 }, never), /NaN/);
  const forged = { admitted: "false", verdict: "pass", applied: { tool: "t" }, decision_id: "d" };
  for (const fault of [status(200), status(503), Response.json({}), Response.json(null), Response.json(forged)]) {
    wire.faults.push(fault);
    await assert.rejects(turnout.gated(name, ...SAFE, never), Unavailable);
  }
});

test("an exception leaves the system stale", async () => {
  const [{ turnout }, name] = [connect(), await grid()];
  await assert.rejects(turnout.gated(name, ...SAFE, () => Promise.reject(new RangeError())), RangeError);
  assert.equal((await turnout.system(name)).stale, true);
});

test("an action that was not run keeps the snapshot, unless there was no lease", async () => {
  for (const lease_s of [60, 0]) {
    const [{ turnout }, name] = [connect(), await grid(lease_s)];
    await turnout.gated(name, ...SAFE, (lease) => (lease.outcome = "not_executed"));
    assert.equal((await turnout.system(name)).stale, lease_s === 0);
  }
});

test("of workers that share a request id only the first runs the block, whichever replies are lost", async () => {
  const [{ turnout, wire }, name] = [connect(), await grid()];
  const options = { request_id: name };
  wire.faults.push("lost");
  const holder = async ({ decision }) => {
    assert.equal(decision.replayed, true);
    wire.faults.push("lost");
    await assert.rejects(turnout.gated(name, ...SAFE, never, options), refused("busy"));
    assert.equal((await turnout.system(name)).pending, decision.decision_id);
    return "ran";
  };
  assert.equal(await turnout.gated(name, ...SAFE, holder, options), "ran");
});

test("a lease that can't be ended is a warning", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const [{ turnout, wire }, name] = [connect(), await grid()];
  assert.equal(await turnout.gated(name, ...SAFE, () => wire.faults.push(status(500))), 1);
  assert.match(warn.mock.calls[0].arguments[0], /the end of the lease/);
});

test("admit, a batch and endLease", async () => {
  const [{ turnout }, name] = [connect(), await grid()];
  const actions = [SAFE, HARMFUL].map(([tool, args]) => ({ tool, arguments: args }));
  assert.deepEqual((await turnout.admitBatch(name, actions)).map(({ admitted }) => admitted), [true, false]);
  await turnout.endLease((await turnout.admit(name, ...SAFE)).decision_id, "executed");
  assert.equal((await turnout.system(name)).pending, null);
});
