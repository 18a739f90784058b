import { useEffect, useRef } from "preact/hooks";
import { count, counted } from "../../src/analysis/report/text.js";
import { SIDE_BY_SIDE } from "../../src/analysis/view/portable/rollouts.js";
import { linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { Pending, Reward, Step } from "../parts.js";
import { Conversation, SharedPrompt, sharedLength } from "../transcript/conversation.js";
import { Particulars } from "../transcript/particulars.js";
import { Scores } from "../transcript/scores.js";
import { following, type RunProps } from "./props.js";

export function Group({ run, params }: RunProps) {
  const { metadata } = run;
  const asked = useAnswer("group", only(params, ["run", "group", "member"]), following(run));
  const { members = [], rollouts = [] } = asked.answer ?? {};
  const [first] = rollouts;
  const shared = sharedLength(rollouts);
  const from = Number(params.get("member"));
  const back = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    scrollTo(0, 0);
    back.current?.focus();
  }, []);
  return (
    <section aria-label="Group">
      <div class="heading">
        <h2>Group {params.get("group")}</h2>
        {first && (
          <span class="muted">
            example {first.example_id}, {counted(members.length, "rollout")}
          </span>
        )}
        {members.length > SIDE_BY_SIDE && (
          <>
            <Step href={from > 0 && linkWith({ member: Math.max(0, from - SIDE_BY_SIDE) })}>Previous</Step>
            {count(from + 1)}–{count(from + rollouts.length)}
            <Step href={from + SIDE_BY_SIDE < members.length && linkWith({ member: from + SIDE_BY_SIDE })}>Next</Step>
          </>
        )}
        <a ref={back} class="button end" href={linkWith({ group: null, member: null })}>
          Close
        </a>
      </div>
      <Pending of={asked} />
      {first && <SharedPrompt result={first} length={shared} />}
      <div class="side-by-side">
        {rollouts.map((result, at) => (
          <section key={result.id} class="card" aria-label={`Rollout ${members[from + at]?.place}`}>
            <div class="heading">
              <h2>Rollout {members[from + at]?.place}</h2>
              <Reward value={result.reward} failed={result.error !== null} threshold={metadata.pass_threshold} />
            </div>
            <Scores result={result} metadata={metadata} />
            <Conversation result={result} shared={shared} />
            <Particulars result={result} />
          </section>
        ))}
      </div>
    </section>
  );
}
