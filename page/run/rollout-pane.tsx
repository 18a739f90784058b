import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { SIDE_BY_SIDE } from "../../src/analysis/view/portable/rollouts.js";
import { linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { follow, useKeys } from "../keys.js";
import { Pending, Reward } from "../parts.js";
import { Conversation } from "../transcript/conversation.js";
import { Particulars } from "../transcript/particulars.js";
import { Scores } from "../transcript/scores.js";
import { Marked } from "../transcript/text.js";
import type { RunProps } from "./props.js";

/** A match that spans the parts of a message has no mark, so the message itself stands for it. */
const MATCHES = [".completion mark", ".completion .matched", "mark", ".matched"];

/** Goes to the match that the table quotes, which is in what the model said if it is there at all. */
function scrollToMatch(pane: HTMLElement): void {
  const match = MATCHES.map((selector) => pane.querySelector(selector)).find(Boolean);
  if (!match) return;
  const fromTop = match.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (fromTop > pane.clientHeight / 2) pane.scrollTo(0, fromTop - pane.clientHeight / 3);
  // While the reader types, the field must stay where it is.
  if (document.activeElement?.id === "search") return;
  const { top, bottom } = match.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) scrollBy(0, top - innerHeight / 2);
}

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
    scrollToMatch(element);
  }, [result?.id, params.get("search")]);
  const threshold = metadata.pass_threshold;
  const first = Math.floor((result?.rollout_index ?? 0) / SIDE_BY_SIDE) * SIDE_BY_SIDE;
  const place = members.find((member) => member.place.endsWith(`-${result?.rollout_index}`))?.place;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
    <section ref={pane} class="card transcript" aria-label="Transcript" aria-busy={asked.waiting} tabIndex={0}>
      <div class="heading">
        <h2>Rollout {place ?? params.get("rollout")}</h2>
        {result && <Reward value={result.reward} failed={result.error !== null} threshold={threshold} />}
        {result && (
          <span class="muted">
            example <Marked text={String(result.example_id)} />
          </span>
        )}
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
          <Conversation result={result} />
          <Particulars result={result} />
        </div>
      )}
    </section>
  );
}
