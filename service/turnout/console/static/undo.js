// What a person can do with a commit in the list of decisions: see its rows, and undo it.

import { post } from "./api.js";
import { decisionPath, readChanges } from "./changes.js";
import { h } from "./dom.js";
import { button, moment, notice, say, why } from "./parts.js";
import { me } from "./session.js";

const undoes = (later, decision) =>
  later.executed && later.action.tool === "undo" && later.action.arguments?.decision_id === decision.decision_id;

// Returns a function that gives a decision's `{ listed, undone, controls }`. It takes the whole list too, which holds
// any undo of that decision.
export function undoPanels(redraw, refresh) {
  const panels = new Map(); // for each decision that was opened: its rows, and how far its undo has come

  function change(decision, parts) {
    panels.set(decision.decision_id, { ...panels.get(decision.decision_id), ...parts });
    redraw();
  }

  // Undo shows the rows first, and acts on a second press.
  const open = async (decision, confirming) => change(decision, { listed: await readChanges(decision), confirming });

  async function undo(decision) {
    const reply = await post(`${decisionPath(decision)}/undo`, {});
    change(decision, { reply, confirming: false });
    if (reply.executed) say("good", reply.replayed ? "It was already undone." : "Undone.");
    await refresh();
  }

  function outcome({ approval, code, reason }) {
    if (approval === "waiting") {
      return notice("warn", `Not undone yet: ${reason}. Once that is done, under Approvals, press Undo again.`);
    }
    return notice("bad", `${code === "in_doubt" ? "In doubt" : "Not undone"}: ${reason}.`);
  }

  function controls(decision, { listed, confirming, reply }, undone) {
    if (confirming && !undone && listed.undo_until) {
      return [
        h("p", {}, "Put these rows back as they were?"),
        button("Undo this write", () => undo(decision), { class: "primary" }),
        button("Cancel", () => change(decision, { confirming: false })),
      ];
    }
    const may = !undone && decision.undoable && (!listed || listed.undo_until);
    return [
      reply && !undone && outcome(reply),
      may && me.needs_key && why("To undo it, open the link that this server printed when it last started."),
      !listed && button("Show rows", () => open(decision, false), { "data-key": "rows" }),
      may && !me.needs_key && button("Undo", () => open(decision, true), { "data-key": "undo" }),
      may && listed && h("span", { class: "why" }, `Possible until ${moment(listed.undo_until)}`),
    ];
  }

  return (decision, all) => {
    if (!decision.executed || decision.undoable === null) return {};
    const panel = panels.get(decision.decision_id) ?? {};
    const undone = Boolean(panel.reply?.executed || panel.listed?.undone_by || all.some((each) => undoes(each, decision)));
    return { listed: panel.listed, undone, controls: h("div", { class: "undo" }, controls(decision, panel, undone)) };
  };
}
