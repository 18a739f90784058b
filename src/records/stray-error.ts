import { z } from "zod";

/** The code of a notice about a stray error, and of the warning that the rollout gets if it is known. */
export const STRAY_ERROR = "STRAY_ERROR";

/** A rejection or an exception that the environment's code left for nobody to catch. */
export const strayErrorSchema = z.object({
  /** `"unhandled rejection"` or `"uncaught exception"`. */
  name: z.string(),
  message: z.string(),
  /** The frames of the environment's code, or an empty text if it has none. */
  stack: z.string(),
});
export type StrayError = z.infer<typeof strayErrorSchema>;

/** Stray errors from one place in the code are the same fault, whatever their messages say. */
export function faultOf({ name, message, stack }: StrayError): string {
  return `${name} ${stack || message}`;
}

export function describeStray({ message, stack }: StrayError): string {
  return stack ? `${message}\n${stack}` : message;
}
