/** One file of a dataset, on this machine's disk. */
export interface DataFile {
  /** What messages call the file. It ends as the file's own name does, so it also gives the extension. */
  name: string;
  path: string;
}
