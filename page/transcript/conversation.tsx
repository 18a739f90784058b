import { useMemo, useState } from "preact/hooks";
import { count, counted, oneLine } from "../../src/analysis/report/text.js";
import { callText, contentOf, imageUrlOf, textsOf } from "../../src/analysis/view/portable/message-text.js";
import type { Message } from "../../src/records/messages.js";
import type { StoredResult } from "../../src/records/result.js";
import { currentParams } from "../address.js";
import { Messages } from "./message.js";
import { Fold, hasMatch, Text } from "./text.js";

/** A conversation with more turns, or more text in several, starts folded under its outcome. */
const MAX_OPEN_TURNS = 6;
const MAX_OPEN_LENGTH = 12_000;

interface Props {
  result: StoredResult;
  shared?: number | undefined;
}

/** A turn is a reply and all that answered it. */
function turnsOf(completion: readonly Message[]): Message[][] {
  const turns: Message[][] = [];
  for (const message of completion) {
    const turn = turns.at(-1);
    const beginsTurn = message.role === "assistant" && turn?.some(({ role }) => role === "assistant");
    if (!turn || beginsTurn) turns.push([message]);
    else turn.push(message);
  }
  return turns;
}

function Answer({ result: { answer } }: { result: StoredResult }) {
  return answer === null || answer === "" ? null : (
    <article class="message answer">
      <h3>Expected answer</h3>
      <Text text={typeof answer === "string" ? answer : JSON.stringify(answer)} />
    </article>
  );
}

function TurnTitle({ number, messages }: { number: number; messages: readonly Message[] }) {
  const reply = messages.find(({ role }) => role === "assistant");
  const said = reply ? [contentOf(reply), ...(reply.tool_calls ?? []).map(callText)].join(" ") : "";
  const images = messages.flatMap(({ content }) => (Array.isArray(content) ? content.filter(imageUrlOf) : []));
  return (
    <>
      <b>Turn {count(number)}</b> {reply?.actor && <span class="badge">{reply.actor}</span>}{" "}
      {images.length > 0 && <span class="badge">{counted(images.length, "image")}</span>}{" "}
      <span class="gist">{oneLine(said.slice(0, 1000), 160)}</span>
    </>
  );
}

function Turns({ turns, isLong }: { turns: readonly Message[][]; isLong: boolean }) {
  const [open, setOpen] = useState(!isLong);
  return (
    <>
      <p class="turns-heading">
        <span class="muted">{counted(turns.length, "turn")}</span>
        <button type="button" class="quiet" onClick={() => setOpen(!open)}>
          {open ? "Fold all" : "Unfold all"}
        </button>
      </p>
      {turns.map((messages, at) => (
        <Fold
          key={`${at} ${open}`}
          kind="turn"
          title={<TurnTitle number={at + 1} messages={messages} />}
          open={open || hasMatch(messages.flatMap(textsOf))}
        >
          <Messages list={messages} />
        </Fold>
      ))}
    </>
  );
}

/** With `shared`, that many messages of the prompt are left out, and so is the answer: `SharedPrompt` shows them. */
export function Conversation({ result, shared }: Props) {
  // The screen is drawn again whenever it asks about the run, which is too often to go through a long transcript.
  return useMemo(() => <WholeConversation {...{ result, shared }} />, [result, shared, currentParams().get("search")]);
}

function WholeConversation({ result, shared }: Props) {
  const turns = turnsOf(result.completion);
  const length = result.completion.flatMap(textsOf).reduce((sum, text) => sum + text.length, 0);
  const isLong = turns.length > MAX_OPEN_TURNS || (turns.length > 1 && length > MAX_OPEN_LENGTH);
  const answer = shared === undefined && <Answer result={result} />;
  return (
    <>
      {isLong && (
        <section class="outcome" aria-label="Outcome">
          <p class="muted">How it ended, in turn {count(turns.length)}</p>
          <Messages list={turns.at(-1) ?? []} />
          {answer}
          <p class="muted">From the start</p>
        </section>
      )}
      <Messages list={result.prompt.slice(shared)} />
      <div class="completion">
        {turns.length > 1 ? <Turns turns={turns} isLong={isLong} /> : <Messages list={result.completion} />}
      </div>
      {!isLong && answer}
    </>
  );
}

/** How many messages all the prompts begin with. */
export function sharedLength([first, ...others]: readonly StoredResult[]): number {
  const prompt = (first?.prompt ?? []).map((message) => JSON.stringify(message));
  const differs = prompt.findIndex((text, at) => others.some((other) => JSON.stringify(other.prompt[at]) !== text));
  return differs === -1 ? prompt.length : differs;
}

/** What rollouts that stand side by side have in common. */
export function SharedPrompt({ result, length }: { result: StoredResult; length: number }) {
  return (
    <div class="card">
      <Fold title="Prompt" open>
        <Messages list={result.prompt.slice(0, length)} />
        <Answer result={result} />
      </Fold>
    </div>
  );
}
