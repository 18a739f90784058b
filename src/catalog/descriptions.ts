/** One line for each folder of the catalog, for `rollpool list`. */
export const DESCRIPTIONS: Readonly<Record<string, string>> = {
  advocacy: "Argue for an assigned answer from a passage; correctness is a hidden metric.",
  catch: "Move a paddle under a falling ball, with tools.",
  echo: "Send a message through a tool that echoes it.",
  gsm8k: "Grade-school maths problems, scored on the last number of the reply.",
  harbor: "Harbor tasks from a folder, a registry or a git repository, run in containers.",
  math: "Maths problems with LaTeX answers, scored by equivalence.",
  openenv: "Episodes of any OpenEnv server, given by its URL.",
  qa: "Questions and answers from a dataset of your own.",
  "reasoning-gym": "Generated reasoning problems from the Python package reasoning-gym, scored in a sandbox.",
  shell: "Tasks done with bash and edit tools in a sandbox, scored by a verifier command.",
  sudoku: "Fill in a Sudoku board, one move at a time, with tools.",
  textarena: "One-player text games from the Python package TextArena.",
  wordle: "Guess a five-letter word in six tries.",
};
