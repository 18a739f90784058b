import type { CompareOptions } from "../../analysis/compare/comparison.js";

export interface CompareFlags extends CompareOptions {
  json?: boolean;
  failOnRegression?: boolean;
  leaderboard?: boolean;
}
