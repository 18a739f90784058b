import { count, counted, duration } from "../../src/analysis/report/text.js";
import type { StoredResult, StoredStep } from "../../src/records/result.js";
import { score } from "../parts.js";
import { Messages } from "./message.js";
import { Facts, Fold, Text } from "./text.js";

function titleOf({ finish_reason, usage, reward, actor, policy_version }: StoredStep, at: number): string {
  const cached = usage?.cached_tokens ? ` (${count(usage.cached_tokens)} cached)` : "";
  const reasoning = usage?.reasoning_tokens ? ` (${count(usage.reasoning_tokens)} reasoning)` : "";
  const tokens =
    usage && `${count(usage.prompt_tokens)} in${cached}, ${count(usage.completion_tokens)} out${reasoning}`;
  const version = typeof policy_version === "number" && `version ${policy_version}`;
  return [`Call ${at + 1}`, actor, version, finish_reason, tokens, reward !== null && `reward ${score(reward)}`]
    .filter(Boolean)
    .join(" · ");
}

/** All that the transcript does not show. */
export function Particulars({ result }: { result: StoredResult }) {
  const { trajectory, tools, info, state, timing } = result;
  const { id, row, example_id, task, source, input_hash, seed, attempts, policy_version, token_usage } = result;
  const steered = result.steering && { steering: result.steering };
  const facts = {
    id,
    row,
    example_id,
    task,
    source,
    input_hash,
    seed,
    attempts,
    policy_version,
    ...steered,
    token_usage,
  };
  return (
    <div class="record">
      {trajectory.length > 0 && (
        <Fold title={`Model calls (${count(trajectory.length)})`}>
          {trajectory.map((step, at) => (
            <Fold key={at} title={titleOf(step, at)}>
              <p class="muted">Its prompt kept {counted(step.kept_messages, "message")} from before.</p>
              <Messages list={[...step.messages, step.reply]} />
            </Fold>
          ))}
        </Fold>
      )}
      {tools && tools.length > 0 && (
        <Fold title={`Tools (${count(tools.length)})`}>
          <Facts of={Object.fromEntries(tools.map(({ function: { name, ...rest } }) => [name, rest]))} />
        </Fold>
      )}
      {Object.entries({ Info: info, State: state }).map(
        ([title, value]) =>
          Object.keys(value).length > 0 && (
            <Fold key={title} title={title}>
              <Facts of={value} />
            </Fold>
          ),
      )}
      <Fold title="Timing">
        <Text
          code
          text={timing.spans
            .map(
              (span) =>
                `${duration(span.start_ms).padStart(8)}  ${span.kind} ${span.name}: ${duration(span.duration_ms)}${span.cached ? " (cached)" : ""}`,
            )
            .join("\n")}
        />
      </Fold>
      <Fold title="Record">
        <Facts
          of={{ ...facts, ...(result.batch !== undefined && { batch: result.batch }), worker_id: timing.worker_id }}
        />
      </Fold>
    </div>
  );
}
