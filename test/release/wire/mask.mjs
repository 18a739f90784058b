/** Under these keys, values depend on the clock, the machine, the release's number or a random id. */
const VARYING = new Set(["timing", "time_us", "env_id", "env_hash", "run_id", "created_at", "versions", "drawn"]);
/** Under these keys, even the shape may differ between two runs. */
const LEFT_OUT = new Set(["stack", "pending"]);

function varies(object, key) {
  // An error's code is a contract, and its wording is not.
  if (key === "message") return "code" in object;
  // A feed runs ahead, so a rollout may begin before or after the trainer announces a version.
  if (key === "policy_version") return "reward" in object;
  return VARYING.has(key);
}

/** Rollouts' and groups' ids start with the id of their run, which is random. */
function withoutRunId(key, value) {
  const isId = (key === "id" || key === "group_id") && typeof value === "string";
  return isId ? value.replace(/^[^-]+-/, "<run>-") : value;
}

/** Replaces each value that may differ between two runs with the name of its type, so that the rest can be compared. */
export function mask(value, typeOnly = false) {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => mask(item, typeOnly));
  if (typeof value !== "object") return typeOnly ? `<${typeof value}>` : value;
  const kept = Object.entries(value).filter(([key]) => !LEFT_OUT.has(key));
  return Object.fromEntries(
    kept.map(([key, item]) => [key, mask(withoutRunId(key, item), typeOnly || varies(value, key))]),
  );
}
