const HUB = "docker.io";

/** Spells a name out as Docker reads it. Podman would otherwise ask which registry is meant, or refuse. */
export function qualify(image: string): string {
  const [first = "", ...rest] = image.split("/");
  const hasRegistry = rest.length > 0 && (first === "localhost" || /[.:]/.test(first));
  const full = hasRegistry ? image : `${HUB}/${image}`;
  return full.startsWith(`${HUB}/`) && full.split("/").length === 2 ? full.replace("/", "/library/") : full;
}

function canonical(image: string): string {
  return /[:@][^/]*$/.test(image) ? qualify(image) : `${qualify(image)}:latest`;
}

/** Looks an image up in the user's map, where "ubuntu" also stands for its longer spellings. */
export function standInFor(image: string, images: Readonly<Record<string, string>>): string | undefined {
  if (Object.hasOwn(images, image)) return images[image];
  return Object.entries(images).find(([name]) => canonical(name) === canonical(image))?.[1];
}
