const REPLIES = { "Double 1": "2", "Double 2": "Four", "Digits only.": "4", "Double 3": "7" };

/** The stand-in model gets the quiz's first row right, its second right at the second turn, and its third wrong. */
export function replyTo(message) {
  return message.startsWith("Rate") ? "0.5" : REPLIES[message];
}
