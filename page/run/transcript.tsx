import { count, counted, duration } from "../../src/analysis/report/text.js";
import type { Metadata } from "../../src/records/metadata.js";
import type { StoredResult, StoredStep } from "../../src/records/result.js";
import { Hidden, Notices, score, signed } from "../parts.js";
import { Facts, Fold, Messages, Text } from "./message.js";

export function Scores({ result, metadata }: { result: StoredResult; metadata: Metadata }) {
  const { advantage, metrics, error, warnings, stop_condition, is_truncated, token_usage, timing } = result;
  return (
    <>
      <p class="muted">
        {[
          `${stop_condition}${is_truncated ? " (truncated)" : ""}`,
          advantage !== null && `advantage ${signed(advantage)}`,
          token_usage.policy && `${counted(token_usage.policy.completion_tokens, "token")} out`,
          duration(timing.total_ms),
        ]
          .flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : []))
          .join(" · ")}
      </p>
      <ul class="scores" aria-label="Scores">
        {Object.entries(metrics).map(([name, value]) => (
          <li key={name}>
            {name} <b>{score(value)}</b> <Hidden when={metadata.hidden_metrics.includes(name)} />
          </li>
        ))}
      </ul>
      {Object.entries(result.reasons ?? {}).map(([name, reason]) => (
        <details key={name}>
          <summary>Reason: {name}</summary>
          <Text code text={reason} />
        </details>
      ))}
      {error && (
        <div class="notice problem">
          <b>{error.code}</b>
          <Text text={error.message} />
          <Text code text={error.stack ?? ""} />
        </div>
      )}
      <Notices tone="warning" list={warnings.map(({ code, name, message }) => `${code} (${name}): ${message}`)} />
    </>
  );
}

export function Answer({ result: { answer } }: { result: StoredResult }) {
  return answer === null || answer === "" ? null : (
    <article class="message answer">
      <h3>Expected answer</h3>
      <Text text={typeof answer === "string" ? answer : JSON.stringify(answer)} />
    </article>
  );
}

function titleOf({ finish_reason, usage, reward }: StoredStep, at: number): string {
  const cached = usage?.cached_tokens ? ` (${count(usage.cached_tokens)} cached)` : "";
  const reasoning = usage?.reasoning_tokens ? ` (${count(usage.reasoning_tokens)} reasoning)` : "";
  const tokens =
    usage && `${count(usage.prompt_tokens)} in${cached}, ${count(usage.completion_tokens)} out${reasoning}`;
  return [`Call ${at + 1}`, finish_reason, tokens, reward !== null && `reward ${score(reward)}`]
    .filter(Boolean)
    .join(" · ");
}

/** All that the transcript does not show. */
export function Particulars({ result }: { result: StoredResult }) {
  const { trajectory, tools, info, state, timing } = result;
  const { id, row, example_id, task, source, input_hash, seed, attempts, policy_version, token_usage } = result;
  const facts = { id, row, example_id, task, source, input_hash, seed, attempts, policy_version, token_usage };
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
        <Facts of={{ ...facts, worker_id: timing.worker_id }} />
      </Fold>
    </div>
  );
}
