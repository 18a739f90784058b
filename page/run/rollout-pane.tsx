import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { SIDE_BY_SIDE } from "../../src/analysis/view/portable/rollouts.js";
import { linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { follow, useKeys } from "../keys.js";
import { Pending, Reward } from "../parts.js";
import { Messages } from "./message.js";
import type { RunProps } from "./props.js";
import { Answer, Particulars, Scores } from "./transcript.js";

export function RolloutPane({ run: { metadata, generation, status }, params }: RunProps) {
  const asked = useAnswer("rollout", only(params, ["run", "rollout"]), {
    version: generation,
    // A resume runs failed groups again.
    againInMs: ({ members }) => (status === "running" && members.some(({ failed }) => failed) ? 2000 : undefined),
  });
  const pane = useRef<HTMLElement>(null);
  const { members = [], rollouts: [result] = [] } = asked.answer ?? {};
  useKeys({ g: follow("open-group") });
  // Otherwise the keyboard would reach it only after the rest of the table.
  useLayoutEffect(() => pane.current?.focus({ preventScroll: true }), [params.get("rollout")]);
  useEffect(() => {
    const element = pane.current;
    if (!element || !result) return;
    element.scrollTo(0, 0);
    if (element.getBoundingClientRect().top > 0.6 * innerHeight)
      element.parentElement?.previousElementSibling?.scrollIntoView();
  }, [result?.id]);
  const threshold = metadata.pass_threshold;
  const first = Math.floor((result?.rollout_index ?? 0) / SIDE_BY_SIDE) * SIDE_BY_SIDE;
  const place = members.find((member) => member.place.endsWith(`-${result?.rollout_index}`))?.place;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
    <section ref={pane} class="card transcript" aria-label="Transcript" aria-busy={asked.waiting} tabIndex={0}>
      <div class="heading">
        <h2>Rollout {place ?? params.get("rollout")}</h2>
        {result && <Reward value={result.reward} failed={result.error !== null} threshold={threshold} />}
        {result && <span class="muted">example {result.example_id}</span>}
        <a class="button end" href={linkWith({ rollout: null })}>
          Close
        </a>
      </div>
      <Pending of={asked} />
      {result && (
        <div key={result.id}>
          <Scores result={result} metadata={metadata} />
          {members.length > 1 && (
            <nav class="siblings" aria-label="Its group">
              <span class="muted">Group</span>
              {members.slice(first, first + SIDE_BY_SIDE).map((member) => (
                <a
                  key={member.place}
                  href={linkWith({ rollout: member.place })}
                  title={`Rollout ${member.place}`}
                  aria-current={member.place === place}
                >
                  <Reward value={member.reward} failed={member.failed} threshold={threshold} />
                </a>
              ))}
              <a id="open-group" href={linkWith({ group: place?.split("-")[0] ?? null, member: first || null })}>
                Side by side
              </a>
            </nav>
          )}
          <Messages list={[...result.prompt, ...result.completion]} />
          <Answer result={result} />
          <Particulars result={result} />
        </div>
      )}
    </section>
  );
}
