import type { Comparison, MovedExample } from "../../src/analysis/compare/comparison.js";
import { count, signed } from "../../src/analysis/report/text.js";
import { MOVED_PAGE_SIZE, MOVED_QUESTION } from "../../src/analysis/view/portable/moves.js";
import { linkTo, linkWith, only } from "../address.js";
import { FOLLOWING, useAnswer } from "../ask.js";
import { Choice } from "../field.js";
import { useKeys } from "../keys.js";
import { embeddedComparison } from "../offline.js";
import { Pager } from "../pager.js";
import { Notices, Pending, score } from "../parts.js";

/** The example's group in A and its group in B, as the address holds them. */
export function pairOf({ a, b }: MovedExample): string {
  return `${a.group}-${b.group}`;
}

export function labelOf({ b }: MovedExample): string {
  return [b.source, b.example_id].filter((part) => part !== null).join(" ");
}

export function Moved({ comparison, params }: { comparison: Comparison; params: URLSearchParams }) {
  const { num_worse, num_better, sources } = comparison;
  if (num_worse + num_better === 0) return null;
  const direction = params.get("moved") ?? (num_worse > 0 ? "worse" : "better");
  const directions = [
    ["worse", `${count(num_worse)} worse`],
    ["better", `${count(num_better)} better`],
  ] as const;
  const held = embeddedComparison(params.get("a"), params.get("b"));
  const question = new URLSearchParams(params);
  question.set("moved", direction);
  return (
    <section aria-label="Examples that moved">
      <div class="toolbar">
        <h2>Examples that moved</h2>
        <nav class="segments" aria-label="Direction">
          {directions.map(([moved, label]) => (
            <a key={moved} href={linkWith({ moved, from: null })} aria-current={moved === direction}>
              {label}
            </a>
          ))}
        </nav>
        <Choice name="source" label="Source" options={Object.keys(sources)} resets={{ from: null }} />
      </div>
      {held && held.moved.length < num_worse + num_better && (
        <Notices
          list={[`This file lists the ${count(held.moved.length)} that moved most. "rollpool view" lists all.`]}
        />
      )}
      <MovedTable params={question} />
    </section>
  );
}

function MovedTable({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("moved", only(params, MOVED_QUESTION), FOLLOWING);
  const slice = asked.answer;
  const linkToPair = (one: MovedExample): string => linkWith({ moved: params.get("moved"), pair: pairOf(one) });
  useKeys({ j: () => slice?.items[0] && location.assign(linkToPair(slice.items[0])) });
  if (!slice) return <Pending of={asked} />;
  const groupCell = (letter: "a" | "b", one: MovedExample) => (
    <td class="number">
      <a class="above" href={linkTo({ run: params.get(letter), group: one[letter].group })}>
        {score(one[letter].reward)} in {letter.toUpperCase()}
      </a>
    </td>
  );
  return (
    <div aria-busy={asked.waiting}>
      <Pending of={asked} />
      <Pager slice={slice} size={MOVED_PAGE_SIZE} params={params} />
      <div class="sheet">
        <table class="moved" aria-label="Moved">
          <thead>
            <tr>
              <th>Example</th>
              <th>Prompt</th>
              <th class="number">A</th>
              <th class="number">B</th>
              <th class="number">B minus A</th>
            </tr>
          </thead>
          <tbody>
            {slice.items.map((one) => (
              <tr key={pairOf(one)}>
                <td class="label">
                  <a class="whole-row" href={linkToPair(one)} title="Read A beside B">
                    {labelOf(one)}
                  </a>
                </td>
                <td class="text">{one.prompt}</td>
                {groupCell("a", one)}
                {groupCell("b", one)}
                <td class={one.difference > 0 ? "number good" : "number bad"}>{signed(one.difference)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}
