/** The tools that a result or a description names, which the model then gets without a search. */

import { distinct, type Json, type Turn } from "./conversation.js";
import type { Definition, Tools } from "./definitions.js";
import { ends, words } from "./words.js";

const MAX_NAMED = 20; // tools that one step reveals so
const MAX_SPELLED_OUT = 3; // of them, for one text that has their names as plain words, which may be chance
const [NAME_ENDS, PROSE_ENDS] = [20_000, 1_000]; // characters read at each end. Advice is short, or stands at an end.
const MAX_PREFIX = 3; // words of a server's name

const IDENTIFIER = /\w+(?:[-./]\w+)*/g;
const CLAUSE = /[\w ]+/g;
// A name of one word is also a plain word, so it counts only where it is marked as a name.
const MARKED = /`(\w+)|\b(\w+)(?:\(|['"]? tool\b)|\b(?:[Cc]all|[Uu]se|[Rr]un|[Tt]ry) ['"]?(\w+)/g;
const COMPOUND = /[-_./]|[a-z\d][A-Z]/;

/** A text, and the tool whose result or description it is. */
interface Said {
  text: string;
  speaker: string;
  /** The part in which plain words may name a tool. */
  advice: string;
}

/** The names by their words, and the most words that one has. */
interface Index {
  byWords: Map<string, string[]>;
  longest: number;
}

/** The tools, not yet `seen`, that results name, or the descriptions of their tools and of `described`. */
export function mentioned(results: Turn[], described: string[], tools: Tools, seen: ReadonlySet<string>): string[] {
  const index = indexOf(tools);
  const descriptions = (names: string[]) => names.flatMap((name) => tools.get(name) ?? []).map(description);
  let texts = results.flatMap(({ text = "", called = [] }) =>
    called.map((speaker) => ({ text, speaker, advice: text })),
  );
  texts.push(...descriptions([...texts.map(({ speaker }) => speaker), ...described]));
  const chosen: string[] = [];
  while (texts.length) {
    const names = texts.flatMap((said) => named(said, tools));
    names.push(...texts.flatMap((said) => spelledOut(said, index).slice(0, MAX_SPELLED_OUT)));
    const unseen = distinct(names).filter((name) => !seen.has(name) && !chosen.includes(name));
    const fresh = unseen.slice(0, MAX_NAMED - chosen.length);
    chosen.push(...fresh);
    texts = descriptions(fresh); // each may name another
  }
  return chosen;
}

/** A tool's description with those of its parameters, which often say where a value comes from. */
function description(tool: Definition): Said {
  const parameters = Object.values<Json | null>(tool.input_schema.properties ?? {});
  const texts = [tool.description, ...parameters.map((schema) => schema?.description)];
  // The first sentence says what this tool does, in words that often spell a sibling's name.
  const advice = tool.description.split(". ").slice(1).join(". ");
  return { text: texts.filter((text) => typeof text === "string").join("\n"), speaker: tool.name, advice };
}

/**
 * The tools whose names are in a text.
 *
 * Its speaker may leave out a prefix that it shares with the other, as a server does whose tools were renamed to
 * `github_create_issue`.
 */
function named({ text: whole, speaker }: Said, tools: Tools): string[] {
  const text = ends(whole, NAME_ENDS).replaceAll("\\n", " "); // as JSON has a line's end
  const marked = new Set([...text.matchAll(MARKED)].flatMap((match) => match.slice(1)));
  const found = distinct((text.match(IDENTIFIER) ?? []).flatMap((name) => [name, ...name.split(/[./]/)]));
  const separators = [...speaker.matchAll(/[-_./]+/g)].slice(0, MAX_PREFIX);
  const prefixes = separators.map((match) => speaker.slice(0, match.index + match[0].length));
  const compounds = found.filter((name) => COMPOUND.test(name));
  return [
    ...found.filter((name) => marked.has(name) || COMPOUND.test(name)),
    ...prefixes.flatMap((prefix) => compounds.map((name) => prefix + name)),
  ].filter((name) => tools.has(name));
}

/** The other tools whose names a text has as plain words: "create the collection" for `create_collection`. */
function spelledOut({ advice, speaker }: Said, { byWords, longest }: Index): string[] {
  const own = words(speaker);
  const prefixCount = Math.max(Math.min(MAX_PREFIX + 1, own.length - 1), 1);
  const prefixes = Array.from({ length: prefixCount }, (_, count) => own.slice(0, count));
  const spoken = (ends(advice, PROSE_ENDS).match(CLAUSE) ?? []).flatMap((clause) => [
    ...phrases(words(clause), longest),
  ]);
  const keys = spoken.flatMap((phrase) => prefixes.map((prefix) => [...prefix, ...phrase].join(" ")));
  return distinct(keys.flatMap((key) => byWords.get(key) ?? [])).filter((name) => name !== speaker);
}

/** Each run of two to `longest` words. */
function* phrases(clause: string[], longest: number): Generator<string[]> {
  for (let start = 0; start < clause.length; start++) {
    for (let end = start + 2; end <= Math.min(start + longest, clause.length); end++) yield clause.slice(start, end);
  }
}

function indexOf(tools: Tools): Index {
  const index: Index = { byWords: new Map(), longest: 0 };
  for (const name of tools.keys()) {
    const parts = words(name);
    const key = parts.join(" ");
    index.byWords.set(key, [...(index.byWords.get(key) ?? []), name]);
    index.longest = Math.max(index.longest, parts.length);
  }
  return index;
}
