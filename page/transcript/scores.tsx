import { count, counted, duration, signed } from "../../src/analysis/report/text.js";
import { type RewardSum, type RewardTerm, rewardSum } from "../../src/analysis/view/portable/reward-sum.js";
import type { Metadata } from "../../src/records/metadata.js";
import type { ActorOutcome, StoredResult } from "../../src/records/result.js";
import { Hidden, score } from "../parts.js";
import { CallsOfEntry, CallsOfHooks } from "./other-calls.js";
import { Fold, Marked, Text } from "./text.js";

/** A judge may reason at length, and the sum should stay in sight. */
const REASON_FOLD_AT = 600;

interface Props {
  result: StoredResult;
  metadata: Metadata;
}

/** Why a rollout got its reward, or why it has none. */
export function Scores({ result, metadata }: Props) {
  const { advantage, error, warnings, stop_condition, is_truncated, token_usage, timing } = result;
  const sum = rewardSum(result, metadata);
  const isExplained = ({ entry, reason, failure }: RewardTerm): boolean =>
    reason !== null || failure !== null || (result.other_calls ?? []).some((call) => call.entry === entry);
  const counts = ({ weight }: RewardTerm): boolean => sum.addsUp && !error && weight !== null && weight !== 0;
  const rows = sum.terms.filter((term) => counts(term) || isExplained(term));
  const others = sum.terms.filter((term) => !rows.includes(term) && (term.score !== null || !error));
  return (
    <>
      <p class="muted">
        {[
          `${stop_condition}${is_truncated ? " (truncated)" : ""}`,
          advantage !== null && !result.actors && `advantage ${signed(advantage)}`,
          token_usage.policy && `${counted(token_usage.policy.completion_tokens, "token")} out`,
          duration(timing.total_ms),
        ]
          .flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : []))
          .join(" · ")}
      </p>
      {error && (
        <div class="notice problem">
          <b>
            <Marked text={error.code} />
          </b>
          <Text text={error.message} />
          <Text code text={error.stack ?? ""} />
        </div>
      )}
      {result.actors && !error && <Actors actors={result.actors} />}
      {rows.length > 0 && <Sum {...{ result, metadata, sum, rows }} />}
      {!sum.addsUp && sum.reward !== null && sum.terms.length > 0 && (
        <p class="muted">The run has no weights that give this reward, so no sum is shown.</p>
      )}
      {others.length > 0 && (
        <ul class="scores" aria-label="Metrics">
          {others.map(({ entry, score: value }) => (
            <li key={entry}>
              {entry} <b>{score(value)}</b> <Hidden when={metadata.hidden_metrics.includes(entry)} />
            </li>
          ))}
        </ul>
      )}
      {sum.stepRewards.length > 0 && (
        <Fold title={`Rewards of single steps (${count(sum.stepRewards.length)})`}>
          <Text code text={sum.stepRewards.map(score).join(", ")} />
        </Fold>
      )}
      <CallsOfHooks result={result} />
      {warnings.length > 0 && (
        <div class="notice warning">
          {warnings.map(({ code, name, message }, at) => (
            <Text key={at} text={`${code} (${name}): ${message}`} />
          ))}
        </div>
      )}
    </>
  );
}

function Actors({ actors }: { actors: Record<string, ActorOutcome> }) {
  return (
    <section class="sum" aria-label="Actors">
      {Object.entries(actors).map(([name, { reward, advantage }]) => (
        <p key={name} class="term">
          <b>{name}</b>
          <span>
            reward <b>{score(reward)}</b>
            {advantage !== null && ` · advantage ${signed(advantage)}`}
          </span>
        </p>
      ))}
    </section>
  );
}

/** A small weight must not be rounded away. */
function weightText(weight: number): string {
  return String(Number(weight.toPrecision(4)));
}

function Sum({ result, metadata, sum, rows }: Props & { sum: RewardSum; rows: RewardTerm[] }) {
  return (
    <section class="sum" aria-label="Why this score">
      <p class="term muted">
        <span>Why this score</span>
        {sum.addsUp ? "score × weight" : "score"}
      </p>
      {rows.map(({ entry, score: value, weight, product, reason, failure }) => (
        <div key={entry}>
          <p class="term">
            <span>
              <b>{entry}</b> <Hidden when={metadata.hidden_metrics.includes(entry)} />
            </span>
            {value === null ? (
              <i class="muted">{failure === null ? "no score" : "failed"}</i>
            ) : sum.addsUp && weight !== null ? (
              <span>
                {score(value)} × {weightText(weight)} = <b>{score(product)}</b>
              </span>
            ) : (
              <b>{score(value)}</b>
            )}
          </p>
          <Text text={reason ?? failure ?? ""} foldAt={REASON_FOLD_AT} />
          <CallsOfEntry result={result} entry={entry} />
        </div>
      ))}
      {sum.addsUp && sum.reward !== null && (
        <p class="term">
          <b>Reward</b>
          <b>{score(sum.reward)}</b>
        </p>
      )}
    </section>
  );
}
