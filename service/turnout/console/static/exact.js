// Keeps numbers and text as they were written: a person must see the very action that will run. JavaScript would round
// an id past 2^53, and make 2 of 2.0, by which SQL divides differently.

export const INEXACT = JSON.rawJSON ? null : "This browser is too old to keep numbers exact.";
const AS_WRITTEN = new Set(["action", "applied", "sample", "changes"]); // of a decision

// Characters that don't show, or that reorder their neighbours, could make an action look like another.
export const evident = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`);

// A number that JavaScript would write another way becomes raw JSON, which JSON.stringify gives back as it came.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value);

// Only what a decision would do stays exact. The page computes with the other numbers.
export const parseReply = (text) => withNumbers(parseExactly(text));

function withNumbers(value) {
  if (value === null || typeof value !== "object") return value;
  if (JSON.isRawJSON?.(value)) return Number(value.rawJSON);
  if (Array.isArray(value)) return value.map(withNumbers);
  const kept = (name) => "decision_id" in value && AS_WRITTEN.has(name);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, kept(name) ? item : withNumbers(item)]));
}
