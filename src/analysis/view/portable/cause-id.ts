/** A short name for a cause's key, which may be too long for an address. It is the key's FNV-1a hash. */
export function causeId(key: string): string {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}
