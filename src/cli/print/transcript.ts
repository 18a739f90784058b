import { clip, figure, oneLine, plainText } from "../../analysis/report/text.js";
import { speakerOf } from "../../analysis/view/portable/message-text.js";
import { type Message, textOf } from "../../records/messages.js";
import type { StoredResult } from "../../records/result.js";
import type { Examples } from "./examples.js";

const MAX_MESSAGE_LENGTH = 2000;

function indent(text: string): string {
  return plainText(text).replace(/^/gm, "    ");
}

function renderMessage(message: Message): string {
  const calls = (message.tool_calls ?? []).map((call) => `${call.function.name}(${call.function.arguments})`);
  const body = [textOf(message), ...calls].filter((part) => part !== "").join("\n");
  return `  ${oneLine(speakerOf(message))}:\n${indent(clip(body, MAX_MESSAGE_LENGTH))}`;
}

function renderTranscript({ row, reward, stop_condition, prompt, completion }: StoredResult): string {
  const heading = `Row ${row}: reward ${figure(reward)}, ${oneLine(stop_condition)}`;
  return [heading, ...[...prompt, ...completion].map(renderMessage)].join("\n");
}

/** A sample transcript, and each kind of error in full. */
export function renderSamples({ sample, errors }: Examples): string {
  const failures = [...errors].map(([code, { row, error }]) => {
    return `Row ${row}: ${oneLine(code)}\n${indent([error?.message, error?.stack].filter(Boolean).join("\n"))}`;
  });
  return [...(sample ? [renderTranscript(sample)] : []), ...failures].join("\n\n");
}
