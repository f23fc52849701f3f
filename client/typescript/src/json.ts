/** JSON that loses nothing on the way. Above all, a 64-bit id is never rounded to the nearest double. */

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const SCHEMAS = ["definition", "input_schema", "output_schema"];
const BOUNDS = /^(?:exclusiveM|m)(?:in|ax)imum$/;
const ROUND_DIGITS = 12; // as on the server: a number with no more before its zeros, such as 1e18, is taken to be meant

/**
 * Throws a TypeError if JSON can't carry the value. `JSON.stringify` alone makes null of NaN, and {} of a Map.
 *
 * A bigint is written as an integer. If `exact`, a number that may be a rounded integer is refused.
 */
export function asJson(value: unknown, { exact = true } = {}): Uint8Array {
  const mark = crypto.randomUUID(); // Node 20 has no JSON.rawJSON, so a bigint is first written as marked text
  const text = JSON.stringify(value, (_key, given) => {
    if (typeof given === "bigint") return mark + given;
    if (exact && typeof given === "number" && mayBeRounded(given)) {
      throw new TypeError(`${given} is past 2^53, and may have been rounded: give it as a bigint or a string of digits`);
    }
    return plain(given);
  });
  return new TextEncoder().encode(text?.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1"));
}

/** `JSON.parse`, but an integer past 2^53 - 1 is a bigint. */
export function fromJson(text: string): any {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isWide(token) ? `"${mark}${token}"` : token));

  function restored(part: any, key: string, inSchema: boolean): any {
    if (typeof part === "string" && part.startsWith(mark)) {
      const digits = part.slice(mark.length);
      // A schema goes on to a model's SDK, whose JSON.stringify throws on a bigint.
      return !inSchema ? BigInt(digits) : BOUNDS.test(key) ? Number(digits) : digits;
    }
    if (part && typeof part === "object") {
      for (const name of Object.keys(part)) part[name] = restored(part[name], name, inSchema || SCHEMAS.includes(name));
    }
    return part;
  }
  return marked === text ? JSON.parse(text) : restored(JSON.parse(marked), "", false);
}

function plain(part: any): any {
  if (typeof part === "number" && !Number.isFinite(part)) throw new TypeError(`JSON can't carry ${part}`);
  if (typeof part === "function" || typeof part === "symbol") throw new TypeError(`JSON can't carry a ${typeof part}`);
  if (part instanceof Map) return Object.fromEntries(part);
  if (part instanceof Set || ArrayBuffer.isView(part)) return Array.from(part as Iterable<unknown>);
  if (part instanceof Promise || typeof part?.next === "function" || part?.[Symbol.asyncIterator]) {
    throw new TypeError("JSON can't carry a promise, an iterator or a stream");
  }
  return part;
}

function isWide(token: string): boolean {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
}

function mayBeRounded(value: number): boolean {
  return isWide(`${value}`) && `${Math.abs(value)}`.replace(/0+$/, "").length > ROUND_DIGITS;
}
