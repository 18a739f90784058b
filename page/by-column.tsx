import { currentParams, replaceWith } from "./address.js";
import { type Asked, useAnswer } from "./ask.js";

/** A run that has saved nothing has no columns yet. */
const POLL_MS = 5000;

/** `runs` names them as a leaderboard's address does. */
export function useColumns(runs: URLSearchParams): Asked<string[]> {
  return useAnswer("columns", runs, { againInMs: () => POLL_MS });
}

/** Chooses the column that figures are broken down by. `none` names the choice of no column. */
export function ByColumn({ columns = [], none = "Nothing" }: { columns?: readonly string[]; none?: string }) {
  const given = currentParams().get("by");
  const chosen = given === none ? null : given;
  const options = [...new Set([...columns, ...(chosen === null ? [] : [chosen])])];
  if (options.length === 0) return null;
  return (
    <label class="muted">
      Break down by{" "}
      <select
        onChange={({ currentTarget }) =>
          replaceWith({ by: options[currentTarget.selectedIndex - 1] ?? null, value: null, no_value: null })
        }
      >
        <option selected={chosen === null}>{none}</option>
        {options.map((option) => (
          <option key={option} selected={option === chosen}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}
