import { useEffect, useRef } from "preact/hooks";
import { count, counted } from "../../src/analysis/report/text.js";
import { SIDE_BY_SIDE } from "../../src/analysis/view/portable/rollouts.js";
import type { StoredResult } from "../../src/records/result.js";
import { linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { Pending, Reward, Step } from "../parts.js";
import { Fold, Messages } from "./message.js";
import type { RunProps } from "./props.js";
import { Answer, Particulars, Scores } from "./transcript.js";

/** How many messages all the prompts begin with. */
function sharedLength([first, ...others]: readonly StoredResult[]): number {
  const prompt = (first?.prompt ?? []).map((message) => JSON.stringify(message));
  const differs = prompt.findIndex((text, at) => others.some((other) => JSON.stringify(other.prompt[at]) !== text));
  return differs === -1 ? prompt.length : differs;
}

export function Group({ run: { metadata, generation }, params }: RunProps) {
  const asked = useAnswer("group", only(params, ["run", "group", "member"]), { version: generation });
  const { members = [], rollouts = [] } = asked.answer ?? {};
  const [first] = rollouts;
  const [shared, from] = [sharedLength(rollouts), Number(params.get("member"))];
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
      {first && (
        <div class="card">
          <Fold title="Prompt" open>
            <Messages list={first.prompt.slice(0, shared)} />
            <Answer result={first} />
          </Fold>
        </div>
      )}
      <div class="side-by-side">
        {rollouts.map((result, at) => (
          <section key={result.id} class="card" aria-label={`Rollout ${members[from + at]?.place}`}>
            <div class="heading">
              <h2>Rollout {members[from + at]?.place}</h2>
              <Reward value={result.reward} failed={result.error !== null} threshold={metadata.pass_threshold} />
            </div>
            <Scores result={result} metadata={metadata} />
            <Messages list={[...result.prompt.slice(shared), ...result.completion]} />
            <Particulars result={result} />
          </section>
        ))}
      </div>
    </section>
  );
}
