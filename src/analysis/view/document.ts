import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { pack } from "./portable/packing.js";
import type { Embedded } from "./portable/shapes.js";

const ICON =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath d='M2 4h9M5 8h9M2 12h7' stroke='%233b6fe0' stroke-width='3' stroke-linecap='round'/%3E%3C/svg%3E";

/** Reads one of the files that the build bundles page/ into. */
function readBundle(name: string): string {
  return readFileSync(new URL(`../../../page/${name}`, import.meta.url), "utf8");
}

/** Returns the whole page as one file. With `embedded`, its security policy forbids every request. */
export function pageDocument(embedded?: Embedded): { html: string; policy: string } {
  const script = readBundle("main.js");
  const style = readBundle("main.css");
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${hash("sha256", script, "base64")}'`,
    `style-src 'sha256-${hash("sha256", style, "base64")}'`,
    "img-src data:",
    ...(embedded ? [] : ["connect-src 'self'"]),
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
  const packed = embedded && pack(embedded);
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>rollpool</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
${packed ? `<script type="application/json" id="report">${packed.data}</script>` : ""}
${packed ? `<script type="application/json" id="shared">${packed.shared}</script>` : ""}
<script>${script}</script>
</body>
</html>
`;
  return { html, policy };
}
