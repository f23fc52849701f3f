/**
 * Which of a route's tools are worth revealing.
 *
 * A revealed tool is paid for in every later request, so its size must be in proportion to the chance that it is
 * needed. That chance falls with its rank, and steeply with its relevance. The numbers are the Python client's.
 */

import { asFunction, type Tools } from "./definitions.js";

export const FAIR_RELEVANCE = 0.5;
const FIRST_FEW = 5;

/** Tools' names, best first, each with its relevance. */
export type Ranked = [name: string, relevance: number][];

export interface Thrift {
  /** So many of the best are revealed whatever their size. */
  sure: number;
  /** That the first may have at a fair relevance; the second may have half, and so on. */
  characters: number;
  /** Of relevance, under which a tool isn't revealed. */
  floor: number;
}

export const FOR_A_MESSAGE: Thrift = { sure: 1, characters: 6_000, floor: 0.3 }; // the floor keeps out small talk
export const FOR_A_SEARCH: Thrift = { sure: 3, characters: 30_000, floor: 0 }; // a miss may end the task

export function pick({ sure, characters, floor }: Thrift, ranked: Ranked, tools: Tools): string[] {
  const worthIt = ranked.filter(([name, relevance], index) => {
    const tool = tools.get(name);
    if (!tool || relevance < floor) return false;
    const allowed = (characters * (relevance / FAIR_RELEVANCE) ** 3) / (index + 1);
    return index < sure || JSON.stringify(asFunction(tool)).length <= allowed;
  });
  return worthIt.map(([name]) => name);
}

/** For a model that has seen no tool yet. It gets the best few however vague the message, if they are small. */
export function raised(ranked: Ranked): Ranked {
  return ranked.map(([name, relevance], index) => [name, Math.max(relevance, index < FIRST_FEW ? FAIR_RELEVANCE : 0)]);
}
