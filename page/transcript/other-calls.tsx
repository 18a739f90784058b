import { count } from "../../src/analysis/report/text.js";
import { messagesOfCall } from "../../src/analysis/view/portable/call-messages.js";
import { textsOf } from "../../src/analysis/view/portable/message-text.js";
import { textsOfCall } from "../../src/analysis/view/portable/search.js";
import type { OtherCall } from "../../src/records/other-calls.js";
import type { StoredResult } from "../../src/records/result.js";
import { Messages } from "./message.js";
import { Fold, hasMatch, Text } from "./text.js";

/** An entry that made more calls than this has them all in one fold. */
const MAX_LOOSE_CALLS = 3;

/** The calls that a rubric entry made, such as to a judge. */
export function CallsOfEntry({ result, entry }: { result: StoredResult; entry: string }) {
  return <Calls result={result} keep={(call) => call.entry === entry} maxLoose={MAX_LOOSE_CALLS} />;
}

/** The calls that no rubric entry made, such as to a simulated user. */
export function CallsOfHooks({ result }: { result: StoredResult }) {
  return <Calls result={result} keep={(call) => call.entry === null} maxLoose={0} />;
}

function Calls(props: { result: StoredResult; keep: (call: OtherCall) => boolean; maxLoose: number }) {
  const { other_calls: calls = [], prompt, completion, reasons = {} } = props.result;
  // A judge's request quotes the transcript, and its reply is the reason. A match is best read where it comes from.
  const matchesElsewhere = hasMatch([...[...prompt, ...completion].flatMap(textsOf), ...Object.values(reasons)]);
  const holdsMatch = (call: OtherCall): boolean => !matchesElsewhere && hasMatch(textsOfCall(call));
  const kept = [...calls.entries()].filter(([, call]) => props.keep(call));
  const folds = kept.map(([position, call]) => {
    const turn = completion.slice(0, call.after_messages).filter(({ role }) => role === "assistant").length;
    return (
      <Fold key={position} kind="other-call" title={titleOf(call, turn)} open={holdsMatch(call)}>
        <Exchange calls={calls} position={position} />
      </Fold>
    );
  });
  if (kept.length <= props.maxLoose) return <>{folds}</>;
  const roles = [...new Set(kept.map(([, call]) => call.role))].join(", ");
  const open = kept.some(([, call]) => holdsMatch(call));
  return (
    <Fold kind="other-calls" title={`Calls to ${roles} (${count(kept.length)})`} open={open}>
      {folds}
    </Fold>
  );
}

function titleOf({ role, model, hook, entry, usage, finish_reason, error }: OtherCall, turn: number): string {
  return [
    `Call to ${role} (${model})`,
    entry === null && (hook === "step" ? `after turn ${count(turn)}` : `in ${hook}`),
    usage && `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`,
    finish_reason === "length" && "cut off",
    error && "failed",
  ]
    .filter(Boolean)
    .join(" · ");
}

function Exchange({ calls, position }: { calls: readonly OtherCall[]; position: number }) {
  const { reply, error } = calls[position] ?? {};
  return (
    <>
      <Messages list={[...messagesOfCall(calls, position), ...(reply ? [reply] : [])]} />
      {error && (
        <div class="notice problem">
          <Text text={`${error.code} ${error.message}`} />
        </div>
      )}
    </>
  );
}
