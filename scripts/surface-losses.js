// Finds what a released surface offered and today's does not. Both are texts that surface.js wrote.
import { lostTypes } from "./surface-types.js";

/** Returns a sentence for each loss. Additions, and changes that no program can notice, give none. */
export function lostSurface(released, current) {
  const sections = sectionsOf(current);
  return [...sectionsOf(released)].flatMap(([title, before]) => {
    const after = sections.get(title);
    if (after === before) return [];
    const losses = after === undefined ? ["the whole section is gone"] : comparerOf(title)(before, after);
    return losses.map((loss) => `${title}: ${loss}`);
  });
}

function sectionsOf(surface) {
  const sections = surface.split(/^# /m).slice(1);
  return new Map(
    sections.map((section) => {
      const [title, ...lines] = section.split("\n");
      return [title, lines.join("\n").trim()];
    }),
  );
}

function comparerOf(title) {
  if (title === "Entry points") return lostEntryPoints;
  if (title === "Commands") return lostCommands;
  return title.startsWith("Types of ") ? lostTypes : lostLines;
}

function missing(before, after) {
  return before.filter((item) => !after.includes(item));
}

function lostLines(before, after) {
  return missing(before.split("\n"), after.split("\n")).map((line) => `${line} is gone`);
}

/** The files behind the entry points may move, since a program cannot name them. */
function lostEntryPoints(beforeText, afterText) {
  const before = JSON.parse(beforeText);
  const after = JSON.parse(afterText);
  const namesIn = ({ bin, exports }) => [
    ...Object.keys(bin).map((name) => `the command ${name}`),
    ...Object.entries(exports).flatMap(([path, target]) =>
      (typeof target === "string" ? ["default"] : Object.keys(target)).map((key) => `the export ${path} (${key})`),
    ),
  ];
  const losses = missing(namesIn(before), namesIn(after)).map((name) => `${name} is gone`);
  if (after.engines.node.localeCompare(before.engines.node, "en", { numeric: true }) > 0)
    losses.push(`Node was ${before.engines.node}, and is ${after.engines.node}`);
  return losses;
}

/** Maps each command, by its name and by each alias, to its operands and its flags. */
function commandsIn(text) {
  const commands = new Map();
  for (const block of text.split(/\n(?! )/)) {
    const [heading, ...flagLines] = block.split("\n");
    const words = heading.split(" ");
    const path = words.filter((word) => /^\w/.test(word));
    const aliases = words.filter((word) => word.startsWith("|")).map((word) => word.slice(1));
    const command = {
      operands: words.filter((word) => /^[<[]/.test(word)),
      flags: new Map(flagLines.flatMap(flagsIn)),
    };
    for (const name of [path.at(-1), ...aliases]) commands.set([...path.slice(0, -1), name].join(" "), command);
  }
  return commands;
}

/** A line such as `-o, --output <path> (required)` gives an entry for each spelling. */
function flagsIn(line) {
  const [, usage, noteText = ""] = /^\s*(.*?)(?: \((.*)\))?$/.exec(line);
  const words = usage.split(/,? /);
  const notes = noteText.split("; ");
  const flag = {
    // What the value is called is only help text. Its bracket says whether it may be left out.
    bracket: words.find((word) => /^[<[]/.test(word))?.[0],
    required: notes.includes("required"),
    choices: /(?:^|; )one of ([^;]*)/.exec(noteText)?.[1].split(", "),
    fallbacks: notes.filter((note) => /^(default|from) /.test(note)),
  };
  return words.filter((word) => word.startsWith("-")).map((spelling) => [spelling, flag]);
}

function lostCommands(beforeText, afterText) {
  const commands = commandsIn(afterText);
  return [...commandsIn(beforeText)].flatMap(([name, before]) => {
    const after = commands.get(name);
    if (!after) return [`${name} is gone`];
    const losses = [...lostOperands(before.operands, after.operands), ...lostFlags(before.flags, after.flags)];
    return losses.map((loss) => `${name} ${loss}`);
  });
}

function lostOperands(before, after) {
  const least = (operands) => operands.filter((operand) => operand.startsWith("<")).length;
  const most = (operands) => (operands.at(-1)?.includes("...") ? Number.POSITIVE_INFINITY : operands.length);
  if (least(after) > least(before)) return ["needs more operands"];
  return most(after) < most(before) ? ["takes fewer operands"] : [];
}

function lostFlags(before, after) {
  const losses = [...before].flatMap(([spelling, was]) => {
    const now = after.get(spelling);
    return (now ? flagChanges(was, now) : ["is gone"]).map((change) => `${spelling} ${change}`);
  });
  const wasRequired = new Set([...before].filter(([, was]) => was.required).map(([spelling]) => after.get(spelling)));
  for (const [spelling, now] of after)
    if (now.required && !wasRequired.has(now)) losses.push(`${spelling} is now required`);
  return losses;
}

function flagChanges(was, now) {
  const changes = missing(was.fallbacks, now.fallbacks).map((note) => `has lost "${note}"`);
  const valueBecameOptional = was.bracket === "<" && now.bracket === "[";
  if (was.bracket !== now.bracket && !valueBecameOptional) changes.push("takes its value differently");
  if (now.choices) {
    const refused = missing(was.choices ?? ["every value"], now.choices);
    changes.push(...refused.map((choice) => `no longer takes ${choice}`));
  }
  return changes;
}
