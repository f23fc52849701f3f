import assert from "node:assert/strict";
import test from "node:test";

import { connect } from "./rig.mjs";

test("a folder of skills is read as the Python client reads it", async (t) => {
  const { turnout, wire } = connect();
  const catalog = await turnout.putCatalog("untidy", process.env.FOLDER);
  t.after(() => turnout.deleteCatalog("untidy"));
  assert.deepEqual(wire.bodies[0].skill_files, JSON.parse(process.env.FILES));
  assert.deepEqual([catalog.tools, catalog.left_out.length], [6, 6]);
  const { kind, instructions } = await turnout.tool("untidy/team/deep/a");
  assert.deepEqual([kind, instructions], ["skill", "Do it well."]);
});
