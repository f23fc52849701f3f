import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import test from "node:test";

import { Route } from "turnout-client";

import { connect, http, listen, shop, status } from "./rig.mjs";

test("a route's tools are found by id and by the name in each format", async (t) => {
  const { turnout } = connect();
  const { name, refund, filters } = await shop(t);
  for (const format of ["openai", "anthropic"]) {
    const route = await turnout.route("refund my order", { filters, format, k: 1, min_relevance: null });
    assert.equal(route.definitions.length, 1);
    assert.equal(route.find(`${name}__refund`).id, refund);
    assert.equal(new Route(JSON.parse(JSON.stringify(route))).find(refund).name, "refund");
    assert.equal(route.find("made_up"), undefined);
  }
  const plain = await turnout.route("refund my order", { filters });
  assert.throws(() => plain.definitions, /format/);
  assert.equal(plain.find(undefined), undefined);
});

test("a catalog may be a file's bytes, but not its path", async () => {
  const { turnout } = connect({ fetch });
  assert.equal((await turnout.putCatalog("bytes", Buffer.from("- name: ping\n  description: Ping\n"))).tools, 1);
  await turnout.deleteCatalog("bytes");
  await assert.rejects(turnout.putCatalog("bytes", "tools.json"), TypeError);
});

test("calls are counted, and an output is checked", async (t) => {
  const { turnout } = connect();
  const { refund, filters } = await shop(t);
  const route = await turnout.route("refund", { filters });
  assert.deepEqual(await turnout.call(route, refund, (call) => (call.output = { refund_id: 1 })), { refund_id: 1 });
  await turnout.call(route, refund, async (call) => (call.output = {}));
  const [{ health }] = (await http("GET", `/tools?q=${refund}`)).tools;
  assert.deepEqual([health.successes, health.failures], [1, 1]);
  const report = () => turnout.feedback(route.route_id, refund, "success", { call_id: "one" });
  assert.deepEqual([(await report()).applied, (await report()).applied], [true, false]);
});

test("each exception passes through, and gives its outcome", async (t) => {
  const { turnout, wire } = connect();
  const { refund, filters } = await shop(t);
  const route = await turnout.route("refund", { filters });
  const thrownBy = (promise) => promise.then(assert.fail, (error) => error);
  const error = (fields) => Object.assign(new Error("no"), fields);
  const silent = await listen(t, () => {});
  const loop = new Error();
  loop.cause = loop;
  const cases = [
    [await thrownBy(fetch(silent, { signal: AbortSignal.timeout(1) })), "timeout"],
    [await thrownBy(fetch(silent, { signal: AbortSignal.abort() })), "cancelled"],
    [await thrownBy(fetch(await listen(t))), "error"],
    [await thrownBy(readFile("no such file")), "bad_arguments"],
    [new TypeError("fetch failed", { cause: error({ code: "ETIMEDOUT" }) }), "timeout"],
    [new (class APIConnectionTimeoutError extends Error {})(), "timeout"],
    [error({ code: "EACCES" }), "unauthorized"],
    [error({ status: 403 }), "unauthorized"],
    [error({ statusCode: 422 }), "bad_arguments"],
    [new AggregateError([error({ status: 404 })]), "rejected"],
    [error({ status: 500 }), "error"],
    [error({ status: 1 }), "error"],
    [error({ response: status(429, { "Retry-After": "7" }) }), "rate_limited", 7],
    [error({ status: 429, headers: { "retry-after": "soon" } }), "rate_limited"],
    [loop, "error"],
    ["a string", "error"],
    [undefined, "error"],
  ];
  for (const [thrown, outcome, wait] of cases) {
    assert.equal(await thrownBy(turnout.call(route, refund, () => Promise.reject(thrown))), thrown);
    assert.deepEqual([wire.bodies.at(-1).outcome, wire.bodies.at(-1).retry_after_s], [outcome, wait]);
  }
});

test("a block may give the outcome itself", async (t) => {
  const { turnout, wire } = connect();
  const { refund, filters } = await shop(t);
  const route = await turnout.route("refund", { filters });
  await turnout.call(route, refund, (call) => (call.outcome = "rejected"), { call_id: "mine" });
  assert.deepEqual([wire.bodies.at(-1).outcome, wire.bodies.at(-1).call_id], ["rejected", "mine"]);
});

test("a rejection's words reach the server, for the team that is named", async (t) => {
  const { turnout } = connect();
  const { refund, filters } = await shop(t);
  const team = "night shift";
  const route = await turnout.route("refund", { filters, team });
  for (const message of ["no such order \ud800", "the database is down"]) {
    const refusal = Object.assign(new Error(message), { status: 409 });
    await assert.rejects(turnout.call(route, refund, () => Promise.reject(refusal), { team }));
  }
  const { health } = await turnout.tool(refund, { team });
  assert.deepEqual([health.others, health.failures], [{ rejected: 1 }, 1]);
  assert.equal((await turnout.tool(refund)).health.failures, 0);
});

test("an output that can't be sent is left out, and the success still counts", async (t) => {
  const { turnout, wire } = connect();
  const { refund, filters } = await shop(t);
  const route = await turnout.route("refund", { filters });
  const loop = {};
  loop.self = loop;
  for (const output of [loop, NaN, 2 ** 60, "x".repeat(2 ** 19), [1].values(), Promise.resolve(), "refused"]) {
    if (output === "refused") wire.faults.push(status(413));
    await turnout.call(route, refund, (call) => void (call.output = output));
    assert.equal("output" in wire.bodies.at(-1), false);
  }
  assert.equal((await http("GET", `/tools?q=${refund}`)).tools[0].health.successes, 7);
});

test("a failed report is a warning, and a degraded route reports nothing", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { turnout, wire } = connect();
  assert.equal(await turnout.call({ route_id: null }, "a/b", () => 1), 1);
  await assert.rejects(turnout.call({ route_id: "gone" }, "a/b", { call_id: "no function" }), TypeError);
  assert.deepEqual(wire.bodies, []);
  assert.equal(await turnout.call({ route_id: "gone" }, "a/b", () => 2), 2);
  assert.match(warn.mock.calls[0].arguments[0], /could not report the outcome of "a\/b"/);
});

test("renamed keys map back where the schema has them, and a tool can be read", async (t) => {
  const { turnout } = connect();
  const $defs = { Row: { allOf: [{ properties: { "@id": {} } }] } };
  const properties = { $top: {}, rows: { items: { $ref: "#/$defs/Row" } }, free: { type: "object" } };
  await turnout.putCatalog("odata", [{ name: "list.rows", parameters: { properties, $defs } }]);
  t.after(() => turnout.deleteCatalog("odata"));
  const route = await turnout.route("list rows", { filters: { sources: ["odata"] }, format: "anthropic" });
  const given = { top: 1, rows: [{ id: 2 }, null], free: { top: 3 }, constructor: 4 };
  const restored = { $top: 1, rows: [{ "@id": 2 }, null], free: { top: 3 }, constructor: 4 };
  assert.deepEqual(route.arguments(route.definitions[0].name, given), restored);
  assert.deepEqual(route.arguments("made_up", given), given);
  assert.equal((await turnout.tool("odata/list.rows")).health.state, "healthy");
});
