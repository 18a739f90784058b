import { useEffect, useState } from "preact/hooks";
import { count, signed } from "../../src/analysis/report/text.js";
import { MOVED_PAGE_SIZE, MOVED_QUESTION } from "../../src/analysis/view/portable/moves.js";
import type { StoredResult } from "../../src/records/result.js";
import { linkTo, linkWith, only } from "../address.js";
import { FOLLOWING, useAnswer } from "../ask.js";
import { useKeys } from "../keys.js";
import { pageTurner } from "../pager.js";
import { Pending, Reward } from "../parts.js";
import { following } from "../run/props.js";
import { useStepping } from "../stepping.js";
import { Conversation, SharedPrompt, sharedLength } from "../transcript/conversation.js";
import { Particulars } from "../transcript/particulars.js";
import { Scores } from "../transcript/scores.js";
import { labelOf, pairOf } from "./moved.js";

/** One example's rollouts in one of the two runs. The one shown at first has the highest reward, or the lowest. */
function useSide(name: string | null, group: string, first: "highest" | "lowest") {
  const run = useAnswer("run", new URLSearchParams({ run: name ?? "" }), FOLLOWING);
  const question = new URLSearchParams({ run: name ?? "", group });
  const asked = useAnswer("group", question, run.answer && following(run.answer));
  const [chosenId, choose] = useState<string>();
  const rollouts = asked.answer?.rollouts ?? [];
  const scored = rollouts.filter(({ reward }) => reward !== null);
  const sign = first === "highest" ? -1 : 1;
  const [extreme] = scored.sort((x, y) => sign * ((x.reward ?? 0) - (y.reward ?? 0)));
  const result: StoredResult | undefined = rollouts.find(({ id }) => id === chosenId) ?? extreme ?? rollouts[0];
  return { name, group, metadata: run.answer?.metadata, asked, rollouts, result, choose };
}

/** One example that moved, with A beside B. */
export function PairScreen({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("moved", only(params, MOVED_QUESTION), FOLLOWING);
  const slice = asked.answer;
  const ids = slice?.items.map(pairOf) ?? [];
  const turnPage = slice ? pageTurner(slice, MOVED_PAGE_SIZE, params) : () => false;
  const move = useStepping({ ids, parameter: "pair", turnPage });
  const pair = params.get("pair") ?? "";
  const [groupInA = "", groupInB = ""] = pair.split("-");
  const direction = params.get("moved") ?? "worse";
  const a = useSide(params.get("a"), groupInA, direction === "worse" ? "highest" : "lowest");
  const b = useSide(params.get("b"), groupInB, direction === "worse" ? "lowest" : "highest");
  useKeys({ Escape: () => location.assign(linkWith({ pair: null })) });
  useEffect(() => {
    scrollTo(0, 0);
  }, [pair]);
  const at = asked.waiting ? -1 : ids.indexOf(pair);
  const example = slice?.items[at];
  const rank = Number(params.get("from")) + at + 1;
  const shared = a.result && b.result ? sharedLength([a.result, b.result]) : undefined;
  return (
    <section aria-label="A beside B">
      <div class="heading">
        <h1>Example {example ? labelOf(example) : b.result?.example_id}</h1>
        {slice && example && (
          <>
            <b class={example.difference > 0 ? "good" : "bad"}>{signed(example.difference)}</b>
            <span class="muted" role="status">
              {count(rank)} of {count(slice.total)} that got {direction}
            </span>
          </>
        )}
        <button type="button" class="end" aria-disabled={example && rank === 1} onClick={() => move(-1)}>
          Previous
        </button>
        <button type="button" aria-disabled={example && rank === slice?.total} onClick={() => move(1)}>
          Next
        </button>
        <a class="button" href={linkWith({ pair: null })}>
          Close
        </a>
      </div>
      <Pending of={asked} />
      {b.result && shared !== undefined && <SharedPrompt result={b.result} length={shared} />}
      <div class="side-by-side pair">
        <Side letter="A" side={a} shared={shared} />
        <Side letter="B" side={b} shared={shared} />
      </div>
    </section>
  );
}

function Side({ letter, side, shared }: { letter: string; side: ReturnType<typeof useSide>; shared?: number }) {
  const { name, group, metadata, asked, rollouts, result, choose } = side;
  const threshold = metadata?.pass_threshold ?? 1;
  return (
    <section class="card" aria-label={letter} aria-busy={asked.waiting}>
      <div class="heading">
        <span class="badge">{letter}</span>
        <h2>{metadata?.model}</h2>
        <a href={linkTo({ run: name, group })}>{name}</a>
        <nav class="siblings end" aria-label={`Rollouts in ${letter}`}>
          {rollouts.map(({ id, rollout_index, reward, error }) => (
            <button
              key={id}
              type="button"
              title={`Rollout ${group}-${rollout_index}`}
              aria-current={id === result?.id}
              onClick={() => choose(id)}
            >
              <Reward value={reward} failed={error !== null} threshold={threshold} />
            </button>
          ))}
        </nav>
      </div>
      <Pending of={asked} />
      {result && metadata && (
        <div key={result.id}>
          <Scores result={result} metadata={metadata} />
          <Conversation result={result} shared={shared} />
          <Particulars result={result} />
        </div>
      )}
    </section>
  );
}
