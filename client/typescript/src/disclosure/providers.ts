/** Which models have a way of their own to reveal a tool. Any other gets text, so an unknown name is safe. */

/** How a tool is revealed: as text, which any model reads, or by the provider's block or item of that name. */
export type Way = "text" | "tool_reference" | "tool_addition" | "additional_tools";

export const TOOL_ADDITION_BETA = "mid-conversation-tool-changes-2026-07-01";

type Version = [major: number, minor: number];

const GPT = /^gpt-(?!35)(\d+)(?:\.(\d+))?(?:-|$)/; // Azure spells GPT-3.5 as gpt-35
const CLAUDE = /^claude-([a-z]+)-(\d+)(?:-(\d{1,2}))?(?:-|$)/;
// The first version of each family that takes `tool_addition`. Later families do from their start.
const TOOL_ADDITION_SINCE: Record<string, Version> = { opus: [4, 8], sonnet: [5, 5], haiku: [5, 5] };

/** The way for a model of OpenAI's Responses API. */
export function responsesWay(model: string): Way {
  return isAtLeast(GPT.exec(model)?.slice(1), [4, 1]) ? "additional_tools" : "text";
}

/** Whether a model of OpenAI's Responses API takes the `tool_search` tool. */
export function hasToolSearch(model: string): boolean {
  return isAtLeast(GPT.exec(model)?.slice(1), [5, 4]) && !model.startsWith("gpt-5.4-nano");
}

/** The way for a model of Anthropic's Messages API. */
export function anthropicWay(model: string): Way {
  const [, family = "", ...version] = CLAUDE.exec(model) ?? [];
  if (isAtLeast(version, TOOL_ADDITION_SINCE[family] ?? [5, 0])) return "tool_addition";
  return isAtLeast(version, [4, 5]) ? "tool_reference" : "text";
}

function isAtLeast([major = "0", minor = "0"]: string[] = [], least: Version): boolean {
  return (Number(major) - least[0] || Number(minor) - least[1]) >= 0;
}
