import { closeSync, fstatSync, openSync } from "node:fs";
import { type ReadableFile, readAt, reading } from "../../store/files.js";

/** A file that is open only during a turn of the event loop, so its writer can always rename or remove it. */
export class RunFile implements ReadableFile {
  readonly path: string;
  #fd: number | undefined;

  constructor(path: string) {
    this.path = path;
  }

  get size(): number {
    return this.#use((fd) => fstatSync(fd).size);
  }

  read(offset: number, length: number): Buffer {
    return this.#use((fd) => readAt(fd, offset, length));
  }

  #use<T>(act: (fd: number) => T): T {
    return reading(this.path, () => {
      if (this.#fd === undefined) {
        const fd = openSync(this.path, "r");
        this.#fd = fd;
        setImmediate(() => {
          this.#fd = undefined;
          closeSync(fd);
        });
      }
      return act(this.#fd);
    });
  }
}
