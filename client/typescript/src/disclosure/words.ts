/** Finds tools by words alone: those that a text names, and those that match a query while Turnout can't. */

import { distinct } from "./conversation.js";
import type { Tools } from "./definitions.js";

const WORD = /[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[\u3040-\u9fff\uac00-\ud7af]|[^\P{L}A-Za-z]+/gu;
const IDENTIFIER = /[\p{L}\d_]+(?:[-./][\p{L}\d_]+)*/gu;
const CLAUSE = /[\p{L}\d_]+(?: +[\p{L}\d_]+)*/gu;
// A name of one word is also a plain word, so it counts only where it is marked as a name.
const MARKED = /`(\w+)|\b(\w+)(?:\(|['"]? tool\b)|\b(?:[Cc]all|[Uu]se|[Rr]un|[Tt]ry) ['"]?(\w+)/g;
const FILLERS = new Set(["a", "an", "the", "this", "that", "your", "its", "new"]);
const ENDS = 20_000; // characters read at each end of a long text
const MAX_PREFIX = 3; // words of a server's name
const [K1, B] = [1.2, 0.75]; // BM25's usual constants

/** Splits at case and punctuation, without fillers and plural endings. */
export function words(text: string): string[] {
  const lowered = (text.match(WORD) ?? []).map((word) => word.toLowerCase());
  return lowered.filter((word) => !FILLERS.has(word)).map((word) => word.replace(/s$/, "") || word);
}

/**
 * The tools whose names are in a text, in its order.
 *
 * `speaker` is the tool whose text it is. It may leave out a prefix that it shares with the other, as a server does
 * whose tools were renamed to `github_create_issue`.
 */
export function named(whole: string, speaker: string, tools: Tools): string[] {
  const text = ends(whole);
  const marked = new Set([...text.matchAll(MARKED)].flatMap((match) => match.slice(1)));
  const separators = [...speaker.matchAll(/[-_./]+/g)].slice(0, MAX_PREFIX);
  const starts = separators.map((match) => speaker.slice(0, match.index + match[0].length));
  const identifiers = distinct(text.match(IDENTIFIER) ?? []);
  const asWritten = identifiers.filter((name) => marked.has(name) || isCompound(name));
  const prefixed = identifiers.filter(isCompound).flatMap((name) => starts.map((start) => start + name));
  return distinct([...asWritten, ...prefixed]).filter((name) => tools.has(name));
}

/** The tools whose names a text has as plain words: "create the collection" for `create_collection`. */
export function spelledOut(text: string, speaker: string, tools: Tools): string[] {
  const byWords = new Map<string, string[]>();
  let longest = 0;
  for (const name of tools.keys()) {
    const parts = words(name);
    byWords.set(parts.join(" "), [...(byWords.get(parts.join(" ")) ?? []), name]);
    longest = Math.max(longest, parts.length);
  }
  const own = words(speaker);
  const prefixCount = Math.max(Math.min(MAX_PREFIX + 1, own.length - 1), 1);
  const prefixes = Array.from({ length: prefixCount }, (_, count) => own.slice(0, count));
  const spoken = (ends(text).match(CLAUSE) ?? []).flatMap((clause) => [...phrases(words(clause), longest)]);
  const keys = spoken.flatMap((phrase) => prefixes.map((prefix) => [...prefix, ...phrase].join(" ")));
  return distinct(keys.flatMap((key) => byWords.get(key) ?? []));
}

/** Ranks the tools that share a word with a query, by BM25. */
export function bestMatches(query: string, tools: Tools, k: number): string[] {
  const asked = new Set(words(ends(query)));
  const texts = [...tools.values()].map(({ name, description }) => {
    const all = words(`${name} ${name} ${description}`);
    return { name, length: all.length, counts: counted(all.filter((word) => asked.has(word))) };
  });
  const meanLength = texts.reduce((sum, text) => sum + text.length, 0) / texts.length;
  const toolsWith = counted(texts.flatMap((text) => [...text.counts.keys()]));
  const scored = texts.map(({ name, length, counts }) => {
    let score = 0;
    for (const [word, count] of counts) {
      const holders = toolsWith.get(word) ?? 0;
      const rarity = Math.log(1 + (texts.length - holders + 0.5) / (holders + 0.5));
      score += (rarity * count) / (count + K1 * (1 - B + (B * length) / meanLength));
    }
    return { name, score };
  });
  const ranked = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  return ranked.slice(0, k).map(({ name }) => name);
}

function isCompound(name: string): boolean {
  return (name.match(WORD) ?? []).length > 1;
}

function ends(text: string): string {
  return text.length <= 2 * ENDS ? text : `${text.slice(0, ENDS)}\n${text.slice(-ENDS)}`;
}

/** Each run of two to `longest` words. */
function* phrases(clause: string[], longest: number): Generator<string[]> {
  for (let start = 0; start < clause.length; start++) {
    for (let end = start + 2; end <= Math.min(start + longest, clause.length); end++) yield clause.slice(start, end);
  }
}

function counted(items: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}
