// How a worker takes charge of the Python processes that its environment starts.

/** Why a Python process can answer no more. */
export interface PythonLoss {
  reason: "crashed" | "stalled";
  /** What `currentTrace` gave for the call whose code was running, if that is known. */
  trace: number | undefined;
}

export interface PythonSupervisor {
  /** How long one stretch of Python code may compute. */
  stallMs: number;
  /** Identifies the request whose code is running now. */
  currentTrace(): number | undefined;
  /** Ends the worker, so that its pool runs its groups again and looks for the culprit. */
  onLoss(loss: PythonLoss): void;
}

/** What this worker, or this program if it is no worker, knows of its Python processes. */
export const supervision: {
  supervisor: PythonSupervisor | undefined;
  processes: Set<{ readonly memoryBytes: number }>;
} = { supervisor: undefined, processes: new Set() };

export function pythonMemoryBytes(): number {
  let bytes = 0;
  for (const { memoryBytes } of supervision.processes) bytes += memoryBytes;
  return bytes;
}
