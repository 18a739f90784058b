export const matches = ({ text, answer }) => text === answer;
