import { useState } from "preact/hooks";
import { clip } from "../../src/analysis/report/text.js";
import { Text } from "./text.js";

/** Shows an image that the run holds. Any other is only named, since fetching it would tell its server who is reading. */
export function Picture({ url }: { url: string }) {
  const [large, setLarge] = useState(false);
  const [brokenUrl, setBrokenUrl] = useState<string>();
  if (!/^data:/i.test(url)) return <Named label="Image, not fetched" name={url} />;
  if (url === brokenUrl) return <Named label="Image that cannot be drawn" name={clip(url, 60)} />;
  return (
    <button type="button" class="picture" aria-pressed={large} title="Zoom" onClick={() => setLarge(!large)}>
      <img src={url} alt="Embedded in the message" onError={() => setBrokenUrl(url)} />
    </button>
  );
}

function Named({ label, name }: { label: string; name: string }) {
  return (
    <div class="call">
      <small>{label}</small>
      <Text code text={name} foldAt={300} />
    </div>
  );
}
