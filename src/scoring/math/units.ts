import type { Scanner } from "./scanner.js";

/** Each unit's name, and its other spellings. */
const UNITS: Record<string, string> = {
  mm: "millimet(?:er|re)s?",
  cm: "centimet(?:er|re)s?",
  m: "met(?:er|re)s?",
  km: "kilomet(?:er|re)s?",
  in: "inch(?:es)?",
  ft: "foot|feet",
  yd: "yards?",
  mi: "miles?",
  g: "grams?",
  kg: "kilograms?",
  lb: "lbs|pounds?",
  oz: "ounces?",
  L: "lit(?:er|re)s?",
  mL: "ml|millilit(?:er|re)s?",
  ms: "milliseconds?",
  s: "secs?|seconds?",
  min: "mins|minutes?",
  h: "hrs?|hours?",
  day: "days",
  week: "weeks",
  month: "months",
  year: "years",
  unit: "units",
  cent: "cents",
  rad: "radians?",
  "mi/h": "mph",
  "°": "deg|degrees?",
  "%": "percent",
  $: "dollars?",
  "€": "euros?",
};
const UNIT_PATTERNS = Object.entries(UNITS).map(([name, others]) => ({ name, pattern: new RegExp(`^(?:${others})$`) }));
const nameOf = (word: string): string => UNIT_PATTERNS.find(({ pattern }) => pattern.test(word))?.name ?? word;

/** Words that change or qualify the number before them. */
const NOT_A_UNIT =
  /illion|thousand|hundred|dozen|(?<!mon)ths$|^(?:halves|thirds|quarters|tens|twos|pairs|times|less|plus|minus|is|was|perhaps)$/;
const PLURAL = /^[a-z]{3,}s$/;
const isUnit = (word: string): boolean =>
  Object.hasOwn(UNITS, word) || /^(?:[NJWVA]|°[CF])$/.test(word) || (PLURAL.test(word) && !NOT_A_UNIT.test(word));

const IN_TEXT = /^\\text\{([^{}]+)\}(?:\^\{?([23])\}?)?/;
/** Outside \text, one letter is a variable, and so are letters that touch the number, as in 2mg. */
const BARE =
  /^((?!(?:or|and)\b)[a-z]{2,}(?:\/[a-z]+| (?!(?:or|and)\b)[a-z]{2,})*)(?:\^\{?([23])\}?)?(?= ?(?:$|[,)}]|or\b|and\b))/;

function readUnit(words: string, power = ""): string | undefined {
  const [, shape, rest = "", raised = power] =
    /^(?:(square|sq\.?|cubic) )?(.*?)\.?(?:\^([23]))?$/.exec(words.trim()) ?? [];
  const names = rest.split(/ per |\//).map(nameOf);
  if (!names.every(isUnit) || (shape && raised)) return undefined;
  const shapeExponent = shape === "cubic" ? "3" : "2";
  const exponent = shape ? shapeExponent : raised;
  return names.join("/") + (exponent && `^${exponent}`);
}

/** The name of the unit that comes next, if one does. The scanner stays where it is. */
export function unitAhead(scanner: Scanner): { name: string; pattern: RegExp } | undefined {
  const pattern = /^(?: |[ck]m\b)/.test(scanner.rest) && !scanner.sees(IN_TEXT) ? BARE : IN_TEXT;
  const [, words, power] = pattern.exec(scanner.rest.trimStart()) ?? [];
  const name = words && readUnit(words, power);
  return name ? { name, pattern } : undefined;
}
