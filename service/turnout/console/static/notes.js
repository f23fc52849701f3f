// The dialog where an operator rewrites a tool's description or adds an example, and sees the route change.

import { get, post, preview, toolPath } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { badge, code, onSubmit, onTyping, press, why } from "./parts.js";
import { shownTeam } from "./session.js";

const INDEXING_MS = 600_000; // saving answers once the notes are searched
const TOP = 3;
const MATCH_TONES = { good: "good", weak: "warn", none: "bad" };

const dialog = byId("notes");
const form = dialog.querySelector("form");
const fields = form.elements;
let tool; // the one whose notes are in the fields
let example, onSaved;
const drafts = new Map(); // what was typed for the other tools, while the dialog is open

export const oneLine = (text) => text.replace(/\s+/g, " ").trim();
const lines = () => fields.examples.value.split("\n").map(oneLine).filter(Boolean);

function tell(tone, text) {
  const node = form.querySelector(".outcome");
  node.className = `outcome ${text ? `notice ${tone}` : ""}`;
  node.textContent = text;
}

const telling = (action) => () => action().catch((error) => tell("bad", error.message));

function take(found) {
  if (tool) drafts.set(tool.id, [fields.description.value, fields.examples.value]);
  tool = found;
  for (const field of [fields.description, fields.examples]) field.disabled = !tool;
  const examples = [...(tool?.notes?.examples ?? []), example].filter(Boolean).map(oneLine);
  [fields.description.value, fields.examples.value] =
    drafts.get(tool?.id) ?? [tool?.description ?? "", [...new Set(examples)].join("\n")];
}

const suggest = (tools) =>
  fill(byId("suggested"), tools.map(({ id, description }) => h("option", { value: id }, description.slice(0, 100))));

async function lookUp() {
  const typed = fields.tool.value;
  if (typed === tool?.id) return;
  const { tools } = await get("tools", { search: typed, limit: 20 });
  if (typed !== fields.tool.value || typed === tool?.id) return;
  suggest(tools);
  const found = tools.find(({ id }) => id === typed);
  if (found || tool) take(found);
}

async function choose(id) {
  fields.tool.value = id;
  take(null);
  const found = await get(toolPath(id));
  if (fields.tool.value === id) take(found);
}

const tried = () => (fields.query.value.trim() ? preview({ query: fields.query.value, k: TOP }) : null);

function side(title, { tools, match }) {
  const entry = ({ id }) => h("li", { class: id === tool?.id && "own" },
    h("button", { type: "button", class: "link", "aria-label": `Edit the notes on ${id}`,
      onclick: telling(() => choose(id)) }, code(id)));
  return h("div", { "data-key": title }, why(title, " ", badge(MATCH_TONES[match], `match: ${match}`)),
    h("ol", {}, tools.map(entry)));
}

async function showRoute() {
  const query = fields.query.value;
  const route = await tried();
  if (query === fields.query.value) fill(form.querySelector(".trial"), route && side("Its route now", route));
}

async function save() {
  await lookUp();
  if (!tool) return tell("bad", "No tool has that id. Type a few words, and choose one from the list.");
  tell("plain", "Saving…");
  const before = await tried();
  // The catalog's own description isn't copied into the notes, where it would hide the catalog's next one.
  const untouched = oneLine(fields.description.value) === oneLine(tool.description);
  const description = (untouched ? tool.notes?.description : fields.description.value.trim()) || null;
  const asStored = new Map((tool.notes?.examples ?? []).map((text) => [oneLine(text), text]));
  const examples = lines().map((line) => asStored.get(line) ?? line);
  const saved = await post(`${toolPath(tool.id)}/notes`, { description, examples },
    { method: "PUT", patience: INDEXING_MS });
  [example, tool] = [null, null];
  drafts.delete(saved.id);
  take(saved);
  onSaved();
  const after = await tried();
  fill(form.querySelector(".trial"), after && [side("Before", before), side("After", after)]);
  if (!after) return tell("good", "Saved.");
  tell(after.selected === saved.id ? "good" : "warn", `Saved. For this request, ${saved.id} ${standing(saved, after)}.`);
}

function standing({ id, health }, { tools, unavailable }) {
  const place = tools.findIndex((each) => each.id === id);
  const held = unavailable.find((each) => each.id === id);
  if (place >= 0) return place ? `is number ${place + 1}` : "comes first";
  if (held) return `would be number ${held.rank}, but it is held back`;
  return health.state === "disabled" ? "is left out, as it is disabled" : `is not among the first ${TOP}`;
}

// Without an `id`, the operator chooses the tool. An `example` is offered as a new line, and tried as the `query`.
export async function editNotes({ id, example: offered, query = offered }, saved) {
  [example, onSaved, tool] = [offered, saved, null];
  drafts.clear();
  form.reset();
  fill(form.querySelector(".whose"), shownTeam() ? `by the team ${shownTeam()} alone` : "by every team");
  fields.query.value = query ?? "";
  take(null);
  tell();
  fill(form.querySelector(".trial"));
  dialog.showModal();
  if (id) await telling(() => choose(id))();
  if (tool && document.activeElement === fields.tool) (offered ? fields.examples : fields.description).focus();
  await telling(showRoute)();
}

onTyping(fields.tool, telling(lookUp));
onTyping(fields.query, telling(showRoute));
onSubmit(form, () => press(fields.save, telling(save)));
fields.close.addEventListener("click", () => dialog.close());
