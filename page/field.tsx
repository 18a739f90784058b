import { useEffect, useRef } from "preact/hooks";
import { type Changes, currentParams, replaceWith } from "./address.js";

const PAUSE_MS = 200;

interface Props {
  name: string;
  label: string;
  type: "search" | "number";
  /** What else changes with it. */
  resets?: Changes;
}

/** A text field that is a parameter of the address. */
export function Field({ name, label, type, resets }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);
  const value = currentParams().get(name) ?? "";
  useEffect(() => {
    // What is being typed is newer than the address.
    if (input.current && timer.current === undefined && input.current.value !== value) input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onInput = (): void => {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = undefined;
      replaceWith({ ...resets, [name]: input.current?.value || null });
    }, PAUSE_MS);
  };
  const common = { id: name, placeholder: label, "aria-label": label, onInput };
  return type === "search" ? (
    <input ref={input} type="search" autocomplete="off" {...common} />
  ) : (
    <input ref={input} type="number" step="any" {...common} />
  );
}

/** A list to choose from that is a parameter of the address. */
export function Choice(props: Omit<Props, "type"> & { options: string[] }) {
  const chosen = currentParams().get(props.name);
  const options = [...new Set([...props.options, ...(chosen === null ? [] : [chosen])])];
  if (options.length < 2 && chosen === null) return null;
  return (
    <select
      aria-label={props.label}
      onChange={({ currentTarget }) =>
        replaceWith({ ...props.resets, [props.name]: options[currentTarget.selectedIndex - 1] ?? null })
      }
    >
      <option selected={chosen === null}>Any {props.label.toLowerCase()}</option>
      {options.map((option) => (
        <option key={option} selected={option === chosen}>
          {option}
        </option>
      ))}
    </select>
  );
}
