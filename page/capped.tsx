import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../src/analysis/report/text.js";

const ROWS_AT_A_TIME = 200;

/** The body of a table that may have any number of rows. It draws some, and more when they are asked for. */
export function CappedRows<Item>(props: {
  items: readonly Item[];
  children: (item: Item, at: number) => ComponentChildren;
}) {
  const [limit, setLimit] = useState(ROWS_AT_A_TIME);
  const rest = props.items.length - limit;
  return (
    <tbody>
      {props.items.slice(0, limit).map(props.children)}
      {rest > 0 && (
        <tr>
          <td colSpan={3}>
            <button type="button" onClick={() => setLimit(4 * limit)}>
              Show more of the other {count(rest)}
            </button>
          </td>
        </tr>
      )}
    </tbody>
  );
}
