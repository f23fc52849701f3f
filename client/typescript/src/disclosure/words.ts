/** The words of a text, and the search by them that stands in while Turnout is down. */

import type { Tools } from "./definitions.js";

const WORD = /[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[\u3040-\u9fff\uac00-\ud7af]|[^\P{L}A-Za-z]+/gu;
const FILLERS = new Set(["a", "an", "the", "this", "that", "your", "its", "new"]);
const QUERY_ENDS = 20_000; // characters read at each end of a query
const [K1, B] = [1.2, 0.75]; // BM25's usual constants

/** Splits at case and punctuation, without fillers and plural endings. */
export function words(text: string): string[] {
  const lowered = (text.match(WORD) ?? []).map((word) => word.toLowerCase());
  return lowered.filter((word) => !FILLERS.has(word)).map((word) => word.replace(/s$/, "") || word);
}

/** A long text's first and last `length` characters. */
export function ends(text: string, length: number): string {
  return text.length <= 2 * length ? text : `${text.slice(0, length)}\n${text.slice(-length)}`;
}

/** Ranks the tools that share a word with a query, by BM25. */
export function bestMatches(query: string, tools: Tools, k: number): string[] {
  const asked = new Set(words(ends(query, QUERY_ENDS)));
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

function counted(items: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}
