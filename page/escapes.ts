// Ids, names and messages all come from a model, an environment or a dataset. Showing control characters as escapes here,
// for every element, means that no screen can forget to.
import { options } from "preact";
import { plainText } from "../src/analysis/report/text.js";

const SHOWN_PROPS = ["children", "title", "aria-label"];

function escaped(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(escaped);
  return typeof value === "string" ? plainText(value) : value;
}

export function escapeAllText(): void {
  const before = options.vnode;
  options.vnode = (vnode) => {
    const { props } = vnode;
    // A text node's props are its text, which its parent has already escaped.
    if (typeof props === "object")
      for (const name of SHOWN_PROPS) if (name in props) Reflect.set(props, name, escaped(Reflect.get(props, name)));
    before?.(vnode);
  };
}
