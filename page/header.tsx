import { useRef } from "preact/hooks";
import { linkTo } from "./address.js";
import { SHORTCUTS, useKeys } from "./keys.js";
import { report } from "./offline.js";
import { toggleTheme, useDark } from "./theme.js";

export function Header({ title }: { title: string | undefined }) {
  const help = useRef<HTMLDialogElement>(null);
  const dark = useDark();
  const showHelp = (): void => help.current?.showModal();
  useKeys({ "?": showHelp });
  const hasBoard = report !== undefined && report.boards.length > 0;
  const comparison = hasBoard ? undefined : report?.comparisons[0]?.comparison;
  return (
    <header class="top">
      <nav aria-label="Place">
        <b class="brand">rollpool</b>
        <a href={linkTo({ view: "runs" })}>Runs</a>
        {title !== undefined && <span class="crumb">{title}</span>}
      </nav>
      {hasBoard && title !== "Leaderboard" && (
        <a class="button primary" href={linkTo({ view: "leaderboard", by: report?.by ?? null })}>
          Leaderboard
        </a>
      )}
      {comparison && (
        <a
          class="button primary"
          href={linkTo({ view: "compare", a: comparison.a.dir, b: comparison.b.dir, by: report?.by ?? null })}
        >
          Comparison
        </a>
      )}
      <button type="button" onClick={showHelp}>
        Keys
      </button>
      <button type="button" onClick={toggleTheme}>
        {dark ? "Light" : "Dark"}
      </button>
      <dialog ref={help} aria-label="Keys">
        <h2>Keys</h2>
        <dl class="facts">
          {SHORTCUTS.map(([keys, does]) => (
            <div key={keys}>
              <dt>
                <kbd>{keys}</kbd>
              </dt>
              <dd>{does}</dd>
            </div>
          ))}
        </dl>
        <button type="button" onClick={() => help.current?.close()}>
          Close
        </button>
      </dialog>
    </header>
  );
}
