import { useLayoutEffect, useRef } from "preact/hooks";
import { currentParams, replaceWith } from "./address.js";
import { useKeys } from "./keys.js";

type Direction = 1 | -1;
/** Asks for the items after or before those that are shown. Returns false if there are none. */
export type TurnPage = (step: Direction) => boolean;

interface Options {
  /** The items that are shown, in order. */
  ids: readonly string[];
  /** The parameter of the address that holds the open item. */
  parameter: string;
  turnPage: TurnPage;
  onStep?: (id: string) => void;
}

/** Lets `j` and `k` open the next and the previous item of a list, across its pages. Returns the same for a button. */
export function useStepping({ ids, parameter, turnPage, onStep }: Options): (step: Direction) => void {
  /** The step that is taken as soon as the next page has come. */
  const waiting = useRef<{ from: string; step: Direction } | undefined>(undefined);
  const open = (id: string): void => {
    waiting.current = undefined;
    replaceWith({ [parameter]: id });
    onStep?.(id);
  };
  const move = (step: Direction): void => {
    const from = currentParams().get(parameter) ?? "";
    const at = ids.indexOf(from);
    const id = ids[at === -1 ? 0 : at + step];
    if (id !== undefined) open(id);
    else if (waiting.current?.step !== step && turnPage(step)) waiting.current = { from, step };
  };
  useLayoutEffect(() => {
    if (!waiting.current) return;
    const { from, step } = waiting.current;
    const at = ids.indexOf(from);
    const id = at === -1 ? ids.at(step > 0 ? 0 : -1) : ids[at + step];
    if (id !== undefined) open(id);
  }, [ids.join()]);
  useKeys({ j: () => move(1), k: () => move(-1) });
  return move;
}
