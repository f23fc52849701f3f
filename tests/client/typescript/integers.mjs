import assert from "node:assert/strict";
import test from "node:test";

import { Client } from "turnout-client";

import { connect, listen } from "./rig.mjs";

const ID = 1934567890123456789n;

test("a 64-bit id goes to a database and comes back exact", async () => {
  const { turnout } = connect();
  const sql = (statement, ...parameters) => turnout.admit("till", "sql", { statement, parameters }, { execute: true });
  for (const id of [ID, 1934567890123456800n]) { // the second looks as if it had been rounded
    const [[stored]] = (await sql("insert into drawers values (cast(? as integer), 5) returning id", id)).result.rows;
    assert.equal(stored, `${id}`);
    await assert.rejects(sql("delete from drawers where id = ?", Number(id)), { name: "TypeError", message: /bigint/ });
    assert.deepEqual((await sql("delete from drawers where id = cast(? as integer) returning cash", stored)).result.rows, [[5]]);
  }
});

test("a wide integer is a bigint in both directions, and all else stays", async (t) => {
  let sent = "";
  const url = await listen(t, async (request, response) => {
    for await (const chunk of request) sent += chunk;
    response.end(`{"stale": false, ${sent.slice(1)}`);
  });
  const state = { ids: [ID, -ID, 10n ** 30n + 1n], text: `"${ID}\\`, [ID]: 2 ** 53 - 1, small: 1 / 3, large: 1.5e300 };
  assert.deepEqual((await new Client({ url }).putState("any", state)).state, state);
  assert.ok(sent.includes(`[${ID},-${ID},`));
});

test("a schema with wide numbers can be uploaded, and given to a model's SDK", async (t) => {
  const { turnout } = connect();
  const properties = { id: { type: "integer", maximum: 2 ** 63, default: ID } };
  await turnout.putCatalog("wide", [{ name: "find", description: "Find a post", input_schema: { type: "object", properties } }]);
  t.after(() => turnout.deleteCatalog("wide"));
  const route = await turnout.route("find a post", { filters: { sources: ["wide"] }, format: "anthropic" });
  const [{ input_schema }] = JSON.parse(JSON.stringify(route.definitions));
  assert.deepEqual(input_schema.properties.id, { type: "integer", maximum: 2 ** 63, default: `${ID}` });
});
