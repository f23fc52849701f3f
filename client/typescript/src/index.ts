/** Route to tools, report how they did, and ask before acting. */

export { withTurnout, type AiSdkOptions } from "./ai-sdk/index.js";
export type { Call, Lease } from "./blocks.js";
export { Client, type ClientOptions } from "./client.js";
export { Refused, TurnoutError, Unavailable } from "./errors.js";
export { Toolbox, type ToolboxOptions } from "./loop/toolbox.js";
export type { ToolboxTool } from "./loop/tools.js";
export * from "./messages.js";
