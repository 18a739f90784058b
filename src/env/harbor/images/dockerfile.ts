// Finds the images that a Dockerfile names. The engine interprets everything else.

/** An instruction's keyword and flags, and then the image. A continued line counts as white space. */
const FROM = /^(\s*FROM(?:(?:\s|\\\n)+--\S+)*(?:\s|\\\n)+)([^\s\\]+)/i;
const COPY_FROM = /^(\s*COPY(?:(?:\s|\\\n)+--\S+)*?(?:\s|\\\n)+--from=)([^\s\\]+)/i;
const STAGE_NAME = /\sAS(?:\s|\\\n)+(\S+)\s*$/i;
const ARGUMENT = /(\w+)=["']?([^\s"']*)/g;
const HERE_DOCUMENT = /(?<=\s)\d*<<-?["']?([A-Za-z_]\w*)["']?/g;

/** Gives each image of a `FROM` or a `COPY --from` the name that `rename` returns. Stages are left alone. */
export function renameImages(dockerfile: string, rename: (image: string) => string): string {
  const stages = new Set(["scratch"]);
  const defaults = new Map<string, string>();
  let hasSeenFrom = false;
  const replace = (whole: string, start: string, written: string): string => {
    const image = expand(written, defaults);
    if (stages.has(image.toLowerCase()) || /^\d*$|\$/.test(image)) return whole;
    const renamed = rename(image);
    return renamed === image ? whole : `${start}${renamed}`;
  };
  const instructions = splitInstructions(dockerfile).map((instruction) => {
    if (!hasSeenFrom && /^\s*ARG\s/i.test(instruction)) {
      for (const [, name = "", value = ""] of instruction.matchAll(ARGUMENT))
        defaults.set(name, expand(value, defaults));
    }
    if (!FROM.test(instruction)) return instruction.replace(COPY_FROM, replace);
    hasSeenFrom = true;
    const renamed = instruction.replace(FROM, replace);
    const stage = STAGE_NAME.exec(instruction)?.[1];
    if (stage) stages.add(stage.toLowerCase());
    return renamed;
  });
  return instructions.join("\n");
}

export function imagesIn(dockerfile: string): string[] {
  const images = new Set<string>();
  renameImages(dockerfile, (image) => {
    images.add(image);
    return image;
  });
  return [...images];
}

/** Puts in the defaults of the arguments that come before the first `FROM`. Any other variable stays. */
function expand(text: string, defaults: ReadonlyMap<string, string>): string {
  return text.replace(
    /\$(?:\{(\w+)(?::-([^}]*))?\}|(\w+))/g,
    (whole, braced?: string, fallback?: string, bare?: string) =>
      defaults.get(braced ?? bare ?? "") || (fallback ?? whole),
  );
}

/** Keeps continued lines and here-documents with their instruction, since a line of those may start with "from". */
function splitInstructions(dockerfile: string): string[] {
  const lines = dockerfile.split("\n");
  const isBlank = (line: string): boolean => /^\s*(#|$)/.test(line);
  const instructions: string[] = [];
  for (let start = 0, end = 0; start < lines.length; start = ++end) {
    if (!isBlank(lines[start] ?? "")) {
      while (end < lines.length - 1 && (/\\\s*$/.test(lines[end] ?? "") || isBlank(lines[end] ?? ""))) end++;
      for (const [, word] of lines
        .slice(start, end + 1)
        .join("\n")
        .matchAll(HERE_DOCUMENT)) {
        const after = end;
        end = Math.max(
          after,
          lines.findIndex((line, at) => at > after && line.trim() === word),
        );
      }
    }
    instructions.push(lines.slice(start, end + 1).join("\n"));
  }
  return instructions;
}
