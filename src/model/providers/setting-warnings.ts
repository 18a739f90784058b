import { isObject, type Json } from "../../core/json.js";
import type { Warning } from "../../records/result.js";
import { POLICY } from "../../records/summary.js";

const MAX_WARNINGS = 32;

/**
 * Adds a warning for each of a reply's `dropped_settings` that has none yet. They travel in the reply so that a relay
 * and the cache keep them.
 */
export function addDroppedSettings(warnings: Warning[], role: string, droppedSettings: Json): void {
  if (!isObject(droppedSettings)) return;
  for (const [setting, message] of Object.entries(droppedSettings)) {
    const name = role === POLICY ? setting : `${role}.${setting}`;
    if (warnings.length >= MAX_WARNINGS || warnings.some((warning) => warning.name === name)) continue;
    warnings.push({ code: "SETTING_DROPPED", name, message: String(message) });
  }
}
