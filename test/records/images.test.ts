import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { image, loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { digest } from "../../dist/src/records/identity.js";
import { checkRow } from "../../dist/src/records/input.js";
import { groupWithImages, stringifySharingImages } from "../../dist/src/records/shared-images.js";
import { packagedApis, startApi } from "../support/apis/server.js";
import { copiesIn, dataUrl, imagePart, png } from "../support/images.js";
import { scratchDir } from "../support/scratch.js";

const cat = png("cat");
const base64 = cat.toString("base64");
const text = { type: "text", text: "Q" };
const check = (row: object) => checkRow(row, 0, "The row", limitsSchema.parse({}));

function folderWithCat() {
  const folder = scratchDir();
  writeFileSync(join(folder, "café 1.jpg"), cat);
  return folder;
}

test("every form of one picture gives the same part, whose type comes from its bytes", () => {
  const folder = folderWithCat();
  const file = pathToFileURL(join(folder, "café 1.jpg"));
  const paths = ["café 1.jpg", join(folder, "café 1.jpg"), file, file.href, { bytes: null, path: "café 1.jpg" }];
  const bytes = [cat, new Uint8Array(cat), new Uint8Array(cat).buffer, base64, `data:image/jpg;base64,${base64}`];
  const cells = [base64, cat].map((bytes) => ({ bytes, path: "elsewhere.png" }));
  for (const source of [...paths, ...bytes, ...cells]) {
    expect(image(source, { folder }).toJSON()).toEqual(imagePart(cat));
  }
});

test.each([
  ["jpeg", "\xff\xd8\xff\xe0\0\x10JFIF"],
  ["gif", "GIF89a\x01\0"],
  ["webp", "RIFF\x24\0\0\0WEBPVP8L"],
  ["bmp", "BM\x3a\0\0\0\0\0\0\0"],
])("a %s in base64 is known by its start", (format, start) => {
  const data = Buffer.from(start, "latin1").toString("base64");
  expect(image(data).toJSON().image_url).toEqual({ url: `data:image/${format};base64,${data}` });
});

test("a remote URL is passed on as it is", () => {
  const url = "https://example.com/cat.png?size=2";
  expect(image(url, { detail: "low" }).toJSON()).toEqual({ type: "image_url", image_url: { url, detail: "low" } });
});

test("images go before the text of the last user message", () => {
  const images = [image(cat), null, image(png("dog"))];
  const earlier = [
    { role: "user", content: "Hello" },
    { role: "assistant", content: "Hi" },
  ];
  const { row } = check({ prompt: [...earlier, { role: "user", content: [text] }], images, level: 1 });
  expect(row.prompt).toEqual([...earlier, { role: "user", content: [imagePart(cat), imagePart(png("dog")), text] }]);
  expect(row.info).toEqual({ level: 1 });
});

test("a column that image() did not make stays in info, with the hash that it has always had", () => {
  const { row, hash } = check({ question: "Q", image: "python:3.12", images: ["cat.png"] });
  expect(row.info).toEqual({ image: "python:3.12", images: ["cat.png"] });
  expect(hash).toBe(digest('[[{"content":"Q","role":"user"}],null,{"image":"python:3.12","images":["cat.png"]}]'));
});

test("a picture that image() did not wrap is told of once, and a container's image is not", async () => {
  await using env = await loadEnvironment(new SingleTurnEnv({ baseline: () => "ok" }));
  async function noticesOf(...images: unknown[]) {
    const notices: object[] = [];
    const inputs = images.map((one) => ({ question: "Q", image: one }));
    await env.generate(inputs, { model: "baseline", onNotice: (notice) => notices.push(notice) });
    return notices;
  }
  expect(await noticesOf("cat.png", cat, [{ bytes: base64 }])).toMatchObject([{ code: "IMAGES_NOT_SENT" }]);
  expect(await noticesOf("python:3.12", image(cat))).toEqual([]);
});

test("a row's hash follows the picture, and not where it lies", () => {
  const [one, other] = [folderWithCat(), folderWithCat()];
  const rowIn = (folder: string) => ({ question: "Q", images: image("café 1.jpg", { folder }) });
  const edited = rowIn(other);
  expect(check(edited).hash).toBe(check(rowIn(one)).hash);
  writeFileSync(join(other, "café 1.jpg"), png("dog"));
  expect(check(edited).hash).not.toBe(check(rowIn(one)).hash);
});

test.each([
  [image("."), /"\." is not a file/],
  [image(Buffer.from("%PDF-1.7")), /data is not a PNG/],
  [image("data:image/svg+xml,<svg/>"), /not in base64/],
  [image({ bytes: null, path: null }), /must be a path, a URL, bytes/],
  [[image(cat), "dog.png"], /must be made by image\(\)/],
])("an image that cannot be used fails its rollout: %#", async (images, message) => {
  await using env = await loadEnvironment(new SingleTurnEnv({ baseline: () => "ok" }));
  const { error } = await env.runRollout({ question: "Q", images }, { model: "baseline" });
  expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringMatching(message) });
});

test("a hook's unreadable image fails the rollout too", async () => {
  const opening = () => ({ role: "user", content: [image("lost.png")] });
  await using env = await loadEnvironment(new SingleTurnEnv({ opening, baseline: () => "ok" }));
  const { error } = await env.runRollout({ question: "Q" }, { model: "baseline" });
  expect(error?.message).toContain('"lost.png" does not exist');
});

test.each(packagedApis)("an image reaches the $provider provider", async (api) => {
  const { options, requests } = await startApi(api, () => "A cat.");
  await using env = await loadEnvironment(new SingleTurnEnv({}));
  expect(await env.runRollout({ question: "Q", images: [image(cat)] }, options)).toMatchObject({ error: null });
  expect(copiesIn(JSON.stringify(requests[0].body), cat)).toBe(1);
});

test("sharing changes no other text, even one that looks like a reference", () => {
  const url = dataUrl(cat);
  const records = [{ url, again: [url] }, { url }, { text: `rollpool:image/${digest(url)}` }];
  const json = stringifySharingImages(records);
  expect(copiesIn(json, cat)).toBe(1);
  expect(groupWithImages(JSON.parse(json))).toEqual(records);
});
