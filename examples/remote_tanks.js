// A simulator in another language: water tanks that must stay between their marks.
//
//   node examples/remote_tanks.js 8710
const http = require("node:http");

const litres = { type: "number", minimum: 0 };
const closed = (properties) => ({ type: "object", properties, required: Object.keys(properties), additionalProperties: false });

const description = {
  actions: {
    pump: { description: "Pump water from one tank to another.", ...closed({ from: { type: "string" }, to: { type: "string" }, litres }) },
  },
  families: { high: { unit: "litres over its high mark" }, low: { unit: "litres under its low mark" } },
  state_schema: { type: "object", additionalProperties: closed({ level: litres, low: litres, high: litres }) },
  example_state: { north: { level: 950, low: 200, high: 800 }, south: { level: 100, low: 200, high: 800 } },
};

function simulate({ state, action }) {
  let applied = null;
  if (action) {
    const { from, to } = action.arguments;
    const stray = [from, to].find((name) => !Object.hasOwn(state, name));
    if (stray !== undefined) return { error: "invalid_action", message: `there is no tank named ${stray}` };
    applied = { from, to, litres: Math.min(action.arguments.litres, state[from].level) };
    state[from].level -= applied.litres;
    state[to].level += applied.litres;
  }
  const violations = {};
  for (const [name, tank] of Object.entries(state)) {
    violations[`high:${name}`] = tank.level - tank.high;
    violations[`low:${name}`] = tank.low - tank.level;
  }
  return { state, violations, applied };
}

http
  .createServer(async (request, response) => {
    try {
      const reply = request.method === "GET" ? description : simulate(await require("node:stream/consumers").json(request));
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  })
  .listen(Number(process.argv[2] ?? 8710), "127.0.0.1");
