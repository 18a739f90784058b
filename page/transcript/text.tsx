import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { clip, count } from "../../src/analysis/report/text.js";
import { patternOf } from "../../src/analysis/view/portable/search.js";
import { currentParams } from "../address.js";

const FOLD_AT = 6000;
const MAX_MARKS = 500;

function matchesIn(text: string): Iterable<RegExpExecArray> {
  const search = currentParams().get("search");
  return search ? text.matchAll(patternOf(search, "gi")) : [];
}

/** Whether what is being searched for is in any of the texts. */
export function hasMatch(texts: readonly string[]): boolean {
  const search = currentParams().get("search");
  if (!search) return false;
  const pattern = patternOf(search);
  return texts.some((text) => pattern.test(text));
}

/** With what is being searched for marked. */
export function Marked({ text }: { text: string }) {
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { index, 0: found } of matchesIn(text)) {
    if (parts.length === 2 * MAX_MARKS) break;
    parts.push(text.slice(done, index), <mark>{found}</mark>);
    done = index + found.length;
  }
  return <>{[...parts, text.slice(done)]}</>;
}

function foldHidesMatch(text: string, foldAt: number): boolean {
  if (text.length <= foldAt) return false;
  for (const { index, 0: found } of matchesIn(text)) {
    if (index + found.length >= foldAt) return true;
  }
  return false;
}

/** Whether spaces line the text up, as in a board, a table or a program, which a proportional font would bend. */
function isLaidOut(text: string): boolean {
  const lines = text.slice(0, FOLD_AT).split("\n");
  return (
    lines.some((line) => line.startsWith("```")) || lines.filter((line) => /[^\s.!?] {2,}\S/.test(line)).length >= 3
  );
}

export function Text({ text, code = false, foldAt = FOLD_AT }: { text: string; code?: boolean; foldAt?: number }) {
  const [chosen, setWhole] = useState<boolean>();
  if (text === "") return null;
  const whole = chosen ?? foldHidesMatch(text, foldAt);
  return (
    <div class={code || isLaidOut(text) ? "prose code" : "prose"}>
      <Marked text={whole ? text : clip(text, foldAt)} />
      {text.length > foldAt && (
        <button type="button" onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </div>
  );
}

/** Renders what it holds only while it is open. It follows `open` until the reader opens or closes it. */
export function Fold(props: { title: ComponentChildren; open?: boolean; kind?: string; children: ComponentChildren }) {
  const [chosen, choose] = useState<boolean>();
  const shown = chosen ?? props.open ?? false;
  const onToggle = ({ currentTarget }: { currentTarget: HTMLDetailsElement }): void => {
    if (currentTarget.open !== shown) choose(currentTarget.open);
  };
  return (
    <details class={props.kind} open={shown} onToggle={onToggle}>
      <summary>{props.title}</summary>
      {shown && props.children}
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
