import { parsers } from "rollpool";
import { describe, expect, test } from "vitest";

const { parse } = parsers.think();

describe.each([
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<Thinking>", "</Thinking>"],
  ["<seed:think>", "</seed:think>"],
  ["<reasoning>", "</reasoning>"],
  ["<thought>", "</thought>"],
  ["<scratchpad>", "</scratchpad>"],
  ["[THINK]", "[/THINK]"],
  ["[THINKING]", "[/THINKING]"],
  ["<think >", "</think >"],
  ["<mm:think>", "</mm:think>"],
  ["<longcat_think>", "</longcat_think>"],
  ["<inner_monologue>", "</inner_monologue>"],
  ["<|thinking|>", "<|/thinking|>"],
  ["<|inner_prefix|>", "<|inner_suffix|>"],
  ["<unused94>thought\n", "<unused95>"],
  ["◁think▷", "◁/think▷"],
  ["<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"],
  ["<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"],
  ["<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"],
  ["<|channel>thought\n", "<channel|>"],
])("thinking between %j and %j", (open, close) => {
  test("is left out", () => {
    expect(parse(`${open}Quito?${close} Lima`)).toBe("Lima");
    expect(parsers.boxed().parse(`${open}\\boxed{1}${close} No idea.`)).toBeNull();
  });

  test("runs to the end if it is cut off", () => {
    expect(parse(`\n${open}Lima`)).toBeNull();
  });
});

test.each(["</thinking>", "</thought>", "[/THINK]", "[/think]", "◁/think▷"])(
  "%s is enough, since a template may have opened it",
  (close) => {
    expect(parse(`Quito?${close}Lima`)).toBe("Lima");
  },
);

test.each(["[THINK]", "My guess is [THINK], then.", "Lima <reasoning>It is the capital.</reasoning>"])(
  "%j has no thinking",
  (text) => {
    expect(parse(text)).toBe(text);
  },
);

test.each(["reasoning", "thinking"])("a field called %s can still be read, and counts towards the format", (name) => {
  const parser = parsers.xml({ fields: [name, "answer"] });
  const text = `<${name}>Add.</${name}><answer>4</answer>`;
  expect(parser.fields(text)).toEqual({ [name]: "Add.", answer: "4" });
  expect(parser.format({ text, completion: [{ role: "assistant", content: text }] })).toBe(1);
});
