import { scorers } from "rollpool";
import { expect, test } from "vitest";

test.each([
  ["b", "B"],
  ["**(A)**", "A"],
  ["c)", "C"],
  ["A. Paris", "A"],
  ["B) Vitamin C", "B"],
  ["A cat is a mammal, so C.", "C"],
  ["I think B", "B"],
  ["I'm sure that the answer is A because of the tail", "A"],
  ["The answer is B. A dog barks.", "B"],
  ["The answer is B. C is about cats.", "B"],
  ["A is tempting, as is B. Answer: **d**", "D"],
  ["The answer is A. Wait, the answer is (C).", "C"],
  ["A is wrong and it is not B, so D", "D"],
  [String.raw`B or C? \boxed{\text{C}}`, "C"],
  ["A dog barks.", ""],
  ["A 5-year plan", ""],
  ["The answer is a dog", ""],
  ["Answer: A dog", ""],
  ["I do not know", ""],
  ["It is not B", ""],
  ["A B C D", ""],
  ["A, B, C, D", ""],
  ["A. B. C. D.", ""],
  ["A) one B) two C) three D) four", ""],
  ["The answer is A or B", ""],
  ["The answer is A B C D", ""],
  ["The answer is (A), (B), (C) and (D)", ""],
  ["Answer: A. Answer: B. Answer: C. Answer: D.", ""],
  ["<think>The answer is B", ""],
])("choice: %j picks %j", (text, picked) => {
  expect([..."ABCDEFGHIJ"].filter((answer) => scorers.choice()({ text, answer })).join("")).toBe(picked);
});

const picked = (text: string, letters = "ABCDEFGHIJ") =>
  [...letters].filter((answer) => scorers.choice({ letters })({ text, answer })).join("");

test.each([
  String.raw`ANSWER: \(B\)`,
  "ANSWER: $B$",
  "Answer - B",
  "{'answer': 'B'}",
  "Answer: _B_",
  "<b>Answer:</b> <strong>B</strong>",
  "The answer is <|begin_of_box|>B<|end_of_box|>.",
  String.raw`\fbox{B}`,
  "Option B is therefore correct.",
  "Answer: B\n\nAs for the other choice: A is a tree.",
  "**Answer**: __B__",
  "### Final Answer\nB",
  "**Final Answer**\n\n**(B)** pear",
  "Answer:\n\nB. pear",
  String.raw`The answer is \[ \boxed{\textbf{(B)}\ 12} \]`,
  String.raw`\boxed{\mathrm{B}}`,
  '{"answer": "B"}',
  "<answer>B</answer>",
  "答案：Ｂ",
  "The answer should be option B.",
  "The answer to the question is (B) cannot be determined.",
  "The answer is (B) does not change.",
  "So option B is correct.",
  "Hence (B) is the best answer.",
  "With C = 4 we get 12 J. The closest option is (B).",
  "I'd go with B.",
  "Answer: B. E. coli",
  "Answer: B. C. S. Lewis",
  "Answer: B, not C.",
  "The answer is C. Wait, that ignores the sign. Option B is correct.",
  "The answer is (B).\n\nQuestion:\nWhich is a tree?\nThe answer is (D).",
  "Answer: B\n\\boxed{E = mc^2}",
])("%j picks B, alone and after other options were weighed", (text) => {
  expect(picked(text)).toBe("B");
  expect(picked(`Option A fails. ${text}`)).toBe("B");
  expect(picked(`Option A gives 3, and D gives 4.\n${text}`)).toBe("B");
});

test.each([
  "Option B",
  "Option B: pear",
  "B. E. coli",
  "It's B!",
  "B, because pears are fruit.",
  "Option A fails, so B.",
  "The odd one out is (B).",
  `Of these, the fruit is:\n\nB. pear\n\n${"It grows on trees. ".repeat(30)}`,
  "Option (B) best describes it.",
  "A canyon is a result of B. erosion.",
  "✅ B",
])("%j names only B", (text) => {
  expect(picked(text)).toBe("B");
});

test.each([
  "The energy is $E = mc^2$, and so we",
  "It is 25 J. No option fits.",
  String.raw`We get $3.1 \times 10^{4} \mathrm{~J}$.`,
  "The integral is x + C.",
  "Here A is the area, and so",
  "It was Franklin D. Roosevelt who",
  "Scurvy comes from a lack of vitamin C.",
  "The cell is E. coli.",
  "The gas is CO2(g).",
  `${"We work on. ".repeat(30)}Then we solve for [A]. The`,
  `(a) ${"We work on. ".repeat(30)}`,
  "Final Answer: N/A",
  "The answer is (B). On reflection none fits.\nFinal Answer: N/A",
  "(B) is near, but none of the options fits.",
  "The answer is E = mc^2.",
  "Option A fails.",
  "Option A fails. Option B",
  "Option A fails. Option B gives 5, which",
  "Option B is tempting. I prefer C",
  "A is correct. B is correct. C is wrong.",
  "Option B is correct. Option C is",
  "Both A and B are correct.",
  "Neither A nor B is correct.",
  "Let us check whether option B is correct.",
  "If the answer is B, then",
  "I don't think the answer is B.",
  "The answer is (A) oak or (B) pear.",
  "The answer is (A-E).",
  "Answer: A/B",
  String.raw`\boxed{A} or \boxed{B}`,
  String.raw`Answer: \(A\) or \(B\)`,
  "Consider each choice:\n(A) oak\n(B) pear",
  "### Answer\nA. oak\nB. pear",
  "Answer: B | C",
  "Answer: B vs C",
  "The answer is B but it could also be C",
  "Anything but B",
  "I would never pick B.",
  "I doubt the answer is B.",
  "It is unlikely that the answer is B.",
])("%j picks nothing", (text) => {
  expect(picked(text)).toBe("");
});

test("a stated letter that is no option picks nothing, though an option was stated before it", () => {
  expect(picked("The answer is B. No, the answer is E.", "ABCD")).toBe("");
});

test.each(["A ", "(a) ", "answer is B ", "\\text{", " ", "\n", "B is correct. "])(
  "a megabyte of %j is read",
  (piece) => {
    expect(scorers.choice()({ text: `${piece.repeat(1_000_000 / piece.length)}x`, answer: "J" })).toBe(0);
  },
);
