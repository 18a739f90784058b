import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { clip, count, oneLine } from "../../src/analysis/report/text.js";
import { contentOf, patternOf, reasoningOf } from "../../src/analysis/view/portable/excerpts.js";
import type { Message } from "../../src/records/messages.js";
import { currentParams } from "../address.js";

const FOLD_AT = 6000;
/** Every rollout repeats it, so a longer one starts closed. */
const LONG_SYSTEM_PROMPT = 240;
const MAX_MARKS = 500;

/** With what is being searched for marked. */
export function Marked({ text }: { text: string }) {
  const search = currentParams().get("search");
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { index, 0: found } of search ? text.matchAll(patternOf(search, "gi")) : []) {
    if (parts.length === 2 * MAX_MARKS) break;
    parts.push(text.slice(done, index), <mark>{found}</mark>);
    done = index + found.length;
  }
  return <>{[...parts, text.slice(done)]}</>;
}

function foldHidesMatch(text: string): boolean {
  const search = currentParams().get("search");
  return !!search && text.length > FOLD_AT && patternOf(search).test(text.slice(Math.max(0, FOLD_AT - search.length)));
}

export function Text({ text, code = false }: { text: string; code?: boolean }) {
  const [chosen, setWhole] = useState<boolean>();
  if (text === "") return null;
  const whole = chosen ?? foldHidesMatch(text);
  return (
    <div class={code || isLaidOut(text) ? "prose code" : "prose"}>
      <Marked text={whole ? text : clip(text, FOLD_AT)} />
      {text.length > FOLD_AT && (
        <button type="button" onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </div>
  );
}

/** Renders what it holds only once it is opened. */
export function Fold({
  title,
  open = false,
  children,
}: {
  title: string;
  open?: boolean;
  children: ComponentChildren;
}) {
  const [shown, setShown] = useState(open);
  return (
    <details open={shown} onToggle={({ currentTarget }) => setShown(currentTarget.open)}>
      <summary>{title}</summary>
      {shown && children}
    </details>
  );
}

export function Facts({ of }: { of: Record<string, unknown> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Text code text={typeof value === "string" ? value : JSON.stringify(value)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const TONES = new Set(["system", "user", "assistant", "tool"]);

export function Messages({ list }: { list: readonly Message[] }) {
  const toolNames = new Map<string | null | undefined, string>();
  return (
    <>
      {list.map((message, at) => {
        const { role, tool_calls, tool_call_id, refusal } = message;
        for (const call of tool_calls ?? []) toolNames.set(call.id, call.function.name);
        const [content, reasoning] = [contentOf(message), reasoningOf(message)];
        return (
          <article key={at} class={TONES.has(role) ? `message ${role}` : "message"}>
            <h3>
              {role} <span>{message.name ?? toolNames.get(tool_call_id)}</span>
            </h3>
            {reasoning && (
              <Fold title="Reasoning" open>
                <Text text={reasoning} />
              </Fold>
            )}
            {role === "system" && content.length > LONG_SYSTEM_PROMPT ? (
              <Fold title={oneLine(content, 70)} open={currentParams().has("search")}>
                <Text text={content} />
              </Fold>
            ) : (
              <Text text={content} code={role === "tool"} />
            )}
            {refusal && <Text text={`Refused: ${refusal}`} />}
            {tool_calls?.map((call, index) => (
              <div key={index} class="call">
                <b>{call.function.name}</b>
                <Text code text={call.function.arguments} />
              </div>
            ))}
            {!(content || reasoning || refusal || tool_calls?.length) && <i class="muted">empty</i>}
          </article>
        );
      })}
    </>
  );
}

/** Whether spaces line the text up, as in a board or a table, which a proportional font would bend. */
function isLaidOut(text: string): boolean {
  const lines = text.slice(0, FOLD_AT).split("\n");
  return lines.filter((line) => /[^\s.!?] {2,}\S/.test(line)).length >= 3;
}
