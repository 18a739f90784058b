// A report holds each image once, however many rollouts and judges were shown it. A reference stands in each place.

/** A reference is this character and a place in the list of shared texts. */
const MARK = "\0";

/** Text that could be taken for a reference is shared too, so that nothing in a run can forge one. */
function isShared(text: string): boolean {
  return text.startsWith("data:image/") || text.startsWith(MARK);
}

/** Both parts are JSON with no "<" in it, so that no text can end its element or start a comment. */
export interface Packed {
  data: string;
  shared: string;
}

export function pack(value: object): Packed {
  const places = new Map<string, number>();
  const data = JSON.stringify(value, (_, inner: unknown) => {
    if (typeof inner !== "string" || !isShared(inner)) return inner;
    if (!places.has(inner)) places.set(inner, places.size);
    return `${MARK}${places.get(inner)}`;
  });
  const shared = JSON.stringify([...places.keys()]);
  return { data: data.replaceAll("<", "\\u003c"), shared: shared.replaceAll("<", "\\u003c") };
}

export function unpack<Value>({ data, shared }: Packed): Value {
  const texts: string[] = JSON.parse(shared);
  if (texts.length === 0) return JSON.parse(data);
  return JSON.parse(data, (_, inner: unknown) =>
    typeof inner === "string" && inner.startsWith(MARK) ? texts[Number(inner.slice(1))] : inner,
  );
}
