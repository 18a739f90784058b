import { costText, roleCosts } from "../../src/analysis/report/cost.js";
import { passRates } from "../../src/analysis/report/pass-rates.js";
import { labelSourcesText } from "../../src/analysis/report/sources.js";
import { count, counted, duration, figure, percent } from "../../src/analysis/report/text.js";
import type { Metadata } from "../../src/records/metadata.js";
import { hasLabelSources } from "../../src/store/statistics/label-sources.js";
import { Card, Hidden, range, Stat, score } from "../parts.js";
import { linkToOnly } from "./filters.js";
import type { RunProps } from "./props.js";

const MAX_LINES = 100;

export function Summary({ run: { metadata, interval, status } }: RunProps) {
  const { num_rollouts, num_errors, num_truncated, usage, timing, avg_metrics, sources } = metadata;
  const [passAtOne] = passRates(metadata).any;
  const spent = timing.model_ms + timing.env_ms + timing.scoring_ms + timing.waiting_ms;
  const costs = roleCosts(metadata);
  return (
    <>
      <dl class="stats">
        <Stat label="Reward" value={figure(metadata.avg_reward)}>
          {interval && `95% interval ${range(interval)}`}
        </Stat>
        {passAtOne && (
          <Stat label={passAtOne.name} value={figure(passAtOne.rate)}>
            {passAtOne.cover}
          </Stat>
        )}
        <Stat label="Rollouts" value={count(num_rollouts)}>
          {counted(metadata.num_examples, metadata.method === "batches" ? "group" : "example")}
          {num_truncated > 0 && `, ${count(num_truncated)} truncated`}
        </Stat>
        <Stat label="Errors" value={count(num_errors)}>
          {num_errors > 0 && `reward ${figure(metadata.avg_reward_errors_as_zero)} if they count as zero`}
        </Stat>
        {usage.policy && (
          <Stat label="Tokens out" value={count(usage.policy.completion_tokens)}>
            {usage.policy.reasoning_tokens > 0 && `${count(usage.policy.reasoning_tokens)} reasoning; `}
            {count(usage.policy.prompt_tokens)} in
            {usage.policy.cached_tokens > 0 && ` (${count(usage.policy.cached_tokens)} cached)`}
            {metadata.cache_hits > 0 && `, ${counted(metadata.cache_hits, "cache hit")}`}
          </Stat>
        )}
        {costs.length > 0 && (
          <Stat label="Cost" value={costText(metadata.cost_usd)}>
            {costs.length === 1 ? costs[0]?.note : counted(costs.length, "model")}
          </Stat>
        )}
        {status === "finished" && (
          <Stat label="Time" value={duration(timing.earlier_ms + timing.total_ms)}>
            {timing.earlier_ms > 0
              ? "resumed, all parts; "
              : metadata.num_resumed > 0 && "resumed, the last part only; "}
            {percent(timing.model_ms, spent)} in the model
          </Stat>
        )}
      </dl>
      <div class="cards">
        <Histogram bins={metadata.reward_histogram} />
        {Object.keys(avg_metrics).length > 0 && (
          <Card title="Metrics">
            {Object.entries(avg_metrics)
              .slice(0, MAX_LINES)
              .map(([name, mean]) => (
                <p key={name} class="line">
                  <span title={name}>
                    {name} <Hidden when={metadata.hidden_metrics.includes(name)} />
                  </span>
                  <b>{figure(mean)}</b>
                </p>
              ))}
            <More of={Object.keys(avg_metrics).length} />
          </Card>
        )}
        <PassCard metadata={metadata} />
        {hasLabelSources(metadata) && (
          <Card title="Sources">
            <p class="muted">{labelSourcesText(metadata)}</p>
          </Card>
        )}
        {Object.keys(sources).length > 0 && !hasLabelSources(metadata) && (
          <Card title="Sources">
            {Object.entries(sources)
              .slice(0, MAX_LINES)
              .map(([source, one]) => (
                <a
                  key={source}
                  class="line"
                  href={linkToOnly({ source })}
                  title={`${source}: ${counted(one.num_rollouts, "rollout")}, ${counted(one.num_errors, "error")}; ± one standard error`}
                >
                  <span>{source}</span>
                  <b>{figure(one.avg_reward)}</b>
                  {one.stderr !== null && <small>± {figure(one.stderr)}</small>}
                </a>
              ))}
            <More of={Object.keys(sources).length} />
          </Card>
        )}
        <CostCard metadata={metadata} />
        <Counts title="Stop conditions" filter="stop" counts={metadata.stop_conditions} total={num_rollouts} />
        <Counts title="Errors" filter="error" counts={metadata.errors} total={num_rollouts} />
        {metadata.warnings.length > 0 && (
          <Card title="Warnings">
            {metadata.warnings.slice(0, MAX_LINES).map((one) => (
              <p key={`${one.code} ${one.name}`}>
                <b>{one.name}</b> in {counted(one.count, "rollout")}: <span class="muted">{one.message}</span>
              </p>
            ))}
            <More of={metadata.warnings.length} />
          </Card>
        )}
      </div>
    </>
  );
}

/** pass@k beside pass^k, with a line for each k that has either. */
function PassCard({ metadata }: { metadata: Metadata }) {
  const { any, all } = passRates(metadata);
  const rates = new Map([...any, ...all].map((rate) => [rate.name, rate]));
  const sizes = Object.keys({ ...metadata.pass_at_k, ...metadata.pass_all_k });
  if (sizes.length < 2) return null;
  const lines = sizes.map((k) => {
    const pair = [rates.get(`pass@${k}`), rates.get(`pass^${k}`)];
    return { k, pair, cover: (pair[0] ?? pair[1])?.cover };
  });
  return (
    <Card title="Pass rates">
      {lines.map(({ k, pair, cover }, at) => (
        <div key={k}>
          <p class="rates">
            {pair.map((one, side) => (
              <span key={side} title={`The chance that ${side === 0 ? "any" : "all"} of ${k} rollouts pass`}>
                {one?.name} <b>{one && figure(one.rate)}</b>
              </span>
            ))}
          </p>
          {cover && cover !== lines[at + 1]?.cover && (
            <small>{cover === lines[at - 1]?.cover ? `each ${cover}` : cover}</small>
          )}
        </div>
      ))}
    </Card>
  );
}

/** Splits the cost by role and by source, if there is more than one of either. */
function CostCard({ metadata }: { metadata: Metadata }) {
  const roles = roleCosts(metadata);
  const sources = hasLabelSources(metadata) ? [] : Object.entries(metadata.sources);
  if (roles.length === 0 || (roles.length === 1 && sources.length < 2)) return null;
  return (
    <Card title="Cost">
      {roles.map(({ role, cost, note }) => (
        <p key={role} class="line" title={`${role}: ${note}`}>
          <span>{role}</span>
          <b>{cost}</b>
        </p>
      ))}
      {sources.length > 0 && <p class="muted">By source</p>}
      {sources.slice(0, MAX_LINES).map(([source, { cost_usd }]) => (
        <p key={source} class="line">
          <span title={source}>{source}</span>
          <b>{costText(cost_usd)}</b>
        </p>
      ))}
      <More of={sources.length} />
    </Card>
  );
}

function More({ of }: { of: number }) {
  return of > MAX_LINES ? <p class="muted">and {count(of - MAX_LINES)} more</p> : null;
}

function Counts(props: { title: string; filter: string; counts: Record<string, number>; total: number }) {
  const counts = Object.entries(props.counts).sort(([, a], [, b]) => b - a);
  if (counts.length === 0) return null;
  return (
    <Card title={props.title}>
      {counts.map(([name, rollouts]) => (
        <a key={name} class="line" href={linkToOnly({ [props.filter]: name })}>
          <span>{name}</span>
          <b>{count(rollouts)}</b>
          <small>{percent(rollouts, props.total)}</small>
        </a>
      ))}
    </Card>
  );
}

function Histogram({ bins }: { bins: Metadata["reward_histogram"] }) {
  const tallest = Math.max(1, ...bins.map((bin) => bin.count));
  const tick = (value: number): string => String(Number(value.toPrecision(3)));
  const roomy = bins.length <= 6;
  return (
    <Card title="Reward histogram">
      {bins.length === 0 && <p class="muted">No rollout has a reward.</p>}
      <div class="histogram">
        {bins.map(({ from, to, count: rollouts }, at) => {
          const label = `Reward ${from === to ? score(from) : `${score(from)} to ${score(to)}`}: ${counted(rollouts, "rollout")}`;
          const end = from === to || at === bins.length - 1 ? "max" : "below";
          return (
            <a key={from} href={linkToOnly({ min: from, [end]: to })} title={label} aria-label={label}>
              {roomy && <small>{count(rollouts)}</small>}
              <i style={{ height: `${rollouts === 0 ? 0 : Math.max(2, (64 * rollouts) / tallest)}px` }} />
              {roomy && <small>{tick(from)}</small>}
            </a>
          );
        })}
      </div>
      {!roomy && (
        <p class="axis">
          <small>{tick(bins[0]?.from ?? 0)}</small>
          <small>{tick(bins.at(-1)?.to ?? 0)}</small>
        </p>
      )}
    </Card>
  );
}
