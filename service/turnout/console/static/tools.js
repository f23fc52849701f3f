// The tools with their health, and the operator's controls.

import { pages, post, toolPath } from "./api.js";
import { h } from "./dom.js";
import { view } from "./live.js";
import { editNotes } from "./notes.js";
import {
  badge, button, code, count, counted, description, empty, more, notice, onSubmit, onTyping, say, table, why, words,
} from "./parts.js";
import { isOperator, me, shownTeam } from "./session.js";

const POLL_MS = 3000;
const PAGE = 50;
const STATES = {
  healthy: ["good"],
  failing: ["warn", "Its last call failed. It is still offered."],
  held: ["bad", "It keeps failing, so routes leave it out for now."],
  probing: ["warn", "Recovering: one route at a time may try it."],
  suspected: ["warn", "Held back, because other tools of its source are failing."],
  rate_limited: ["warn", "Held back until its rate limit lifts."],
  disabled: ["plain", "Left out of routes until it is enabled."],
};
const COLUMNS = [["Tool", "main"], ["State", "state"], ["Successes", "number"], ["Failures", "number"]];
const FILTERS = { failing: "failing or held back", disabled: "disabled" };

export const noTools = () =>
  me.server === "serve"
    ? empty("No tools yet", "Put a file to ", code("/catalogs/{name}"), ", or serve with --catalog or --demo.")
    : empty("No tools yet", "A gateway lists its tools in this store once its servers have started, unless it has ",
      code("publish = false"), ".");

function controls({ id, health }, refresh) {
  const whose = shownTeam();
  const scope = whose ? ` for the team ${whose}` : "";
  async function control(verb, done) {
    await post(`${toolPath(id)}/${verb}`);
    await refresh();
    say("good", `${id} is ${done}${scope || (verb === "disable" && me.teams.length ? " for every team" : "")}.`);
  }
  const reset = () => confirm(`Forget all that was learned about ${id}${scope}?`) && control("reset", "reset");
  const named = (text, action, label = text) => button(text, action, { "aria-label": `${label} ${id}` });
  return [
    named("Notes", () => editNotes({ id }, refresh), "Notes on"),
    health.state === "disabled" ? named("Enable", () => control("enable", "enabled"))
      : named("Disable", () => control("disable", "disabled")),
    named("Reset", reset),
  ];
}

function row(tool, refresh) {
  const { state, successes, failures } = tool.health;
  const [tone, meaning] = STATES[state] ?? ["plain"];
  const title = h("p", { class: "title" }, code(tool.id),
    !tool.id.endsWith(tool.name) && h("span", { dir: "auto" }, tool.name),
    tool.deprecated && badge("plain", "deprecated"), tool.notes && badge("plain", "has notes"));
  const cells = [[title, description(tool.description)], [badge(tone, words(state)), meaning && why(meaning)],
    count(successes), count(failures)];
  return [tool.id, ...cells, ...(isOperator() ? [controls(tool, refresh)] : [])];
}

export function toolsView(section) {
  const form = section.querySelector("form");
  let wanted = PAGE;

  // A tool that the filter hides is still shown to someone who asks for it by name.
  async function read() {
    const [search, state] = [form.elements.search.value.trim(), form.elements.state.value];
    const page = await pages("tools", { search, state }, "tools", wanted);
    if (page.matching || !search || !state) return { ...page, search, state };
    return { ...(await pages("tools", { search }, "tools", wanted)), search, unfiltered: state };
  }

  function draw({ tools, next_cursor, matching, total, search, state, unfiltered }) {
    if (!total) return noTools();
    const part = next_cursor && `; the first ${count(tools.length)} are shown`;
    const tally = h("p", { class: "why", role: "status" }, `${count(matching)} of ${counted(total, "tool")}`, part);
    if (!matching) return [tally, search ? empty("No match",
      "No tool has all those words in its id, name or description.") : empty(`No tool is ${FILTERS[state]}`)];
    return [
      tally,
      unfiltered && notice("plain",
        `None that matches is ${FILTERS[unfiltered]}, so these are the matches among all tools.`),
      table(isOperator() ? [...COLUMNS, ["Controls", "controls"]] : COLUMNS, tools.map((tool) => row(tool, refresh))),
      next_cursor && more(() => {
        wanted = tools.length + PAGE;
        return refresh();
      }),
    ];
  }

  const { load, refresh } = view(section.querySelector(".result"), POLL_MS, read, draw);
  function search() {
    wanted = PAGE;
    load();
  }
  onTyping(form, search);
  onSubmit(form, search);
  return { load };
}

export function showTool(id) {
  const { search, state } = document.querySelector("#tools form").elements;
  [search.value, state.value, location.hash] = [id, "", "tools"];
  addEventListener("hashchange", () => search.focus(), { once: true });
}
