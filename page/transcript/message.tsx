import { useState } from "preact/hooks";
import { oneLine } from "../../src/analysis/report/text.js";
import {
  contentOf,
  imageUrlOf,
  partText,
  reasoningOf,
  speakerOf,
  textsOf,
  unescapedFields,
} from "../../src/analysis/view/portable/message-text.js";
import type { Message } from "../../src/records/messages.js";
import { Picture } from "./image.js";
import { Fold, hasMatch, Marked, Text } from "./text.js";

/** Every rollout repeats it, so a longer one starts closed. */
const LONG_SYSTEM_PROMPT = 240;
const TONES = new Set(["system", "user", "assistant", "tool"]);

/** JSON that holds a program or its output is shown field by field, so that its lines are lines. */
function JsonText({ json }: { json: string }) {
  const [chosen, setAsSent] = useState<boolean>();
  const fields = unescapedFields(json);
  if (!fields) return <Text code text={json} />;
  const asSent = chosen ?? (hasMatch([json]) && !hasMatch(fields.map(({ text }) => text)));
  return (
    <>
      <button type="button" class="quiet" aria-pressed={asSent} onClick={() => setAsSent(!asSent)}>
        JSON
      </button>
      {asSent ? (
        <Text code text={json} />
      ) : (
        fields.map(({ path, text }, at) => (
          <div key={at} class="field">
            <small>{path}</small>
            <Text code text={text} />
          </div>
        ))
      )}
    </>
  );
}

function Content({ message: { role, content } }: { message: Message }) {
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
  return (
    <>
      {parts.map((part, at) => {
        const url = imageUrlOf(part);
        if (url !== undefined) return <Picture key={at} url={url} />;
        return role === "tool" ? <JsonText key={at} json={partText(part)} /> : <Text key={at} text={partText(part)} />;
      })}
    </>
  );
}

function MessageView({ message, toolName }: { message: Message; toolName: string | undefined }) {
  const { role, tool_calls, refusal } = message;
  const content = contentOf(message);
  const reasoning = reasoningOf(message);
  const matched = hasMatch(textsOf(message));
  return (
    <article class={`message ${TONES.has(role) ? role : ""} ${matched ? "matched" : ""}`}>
      <h3>
        {speakerOf(message)} <span>{message.name ?? toolName}</span>
      </h3>
      {reasoning && (
        <Fold title="Reasoning" open>
          <Text text={reasoning} />
        </Fold>
      )}
      {role === "system" && content.length > LONG_SYSTEM_PROMPT ? (
        <Fold title={oneLine(content, 70)} open={matched}>
          <Content message={message} />
        </Fold>
      ) : (
        <Content message={message} />
      )}
      {refusal && <Text text={`Refused: ${refusal}`} />}
      {tool_calls?.map((call, at) => (
        <div key={at} class="call">
          <b>
            <Marked text={call.function.name} />
          </b>
          <JsonText json={call.function.arguments} />
        </div>
      ))}
      {!(content || reasoning || refusal || tool_calls?.length) && <i class="muted">empty</i>}
    </article>
  );
}

export function Messages({ list }: { list: readonly Message[] }) {
  const toolNames = new Map<string | null | undefined, string>();
  return (
    <>
      {list.map((message, at) => {
        for (const call of message.tool_calls ?? []) toolNames.set(call.id, call.function.name);
        return <MessageView key={at} message={message} toolName={toolNames.get(message.tool_call_id)} />;
      })}
    </>
  );
}
