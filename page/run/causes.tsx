import { count, counted } from "../../src/analysis/report/text.js";
import { causeId } from "../../src/analysis/view/portable/cause-id.js";
import { only } from "../address.js";
import { useAnswer } from "../ask.js";
import { Card, Pending } from "../parts.js";
import { linkToOnly } from "./filters.js";
import { following, type RunProps } from "./props.js";

/** Failures that differ only in numbers and ids are counted together, with the first one's message. */
export function Causes({ run, params }: RunProps) {
  const asked = useAnswer("causes", only(params, ["run"]), following(run));
  const causes = asked.answer ?? [];
  const rest = run.metadata.num_errors - causes.reduce((sum, cause) => sum + cause.count, 0);
  return (
    <Card title="Failures by cause" kind="causes">
      <Pending of={asked} />
      {causes.map(({ key, code, text, count: failures }) => (
        <a
          key={key}
          href={linkToOnly({ error: code, cause: causeId(key) })}
          aria-current={params.get("cause") === causeId(key)}
        >
          <b class="number">{count(failures)}</b>
          <span>
            <code class="bad">{code}</code> {text}
          </span>
        </a>
      ))}
      {asked.answer && rest > 0 && <p class="muted">and {counted(rest, "other failure")}</p>}
    </Card>
  );
}
