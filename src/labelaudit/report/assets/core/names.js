// Shorten text, and labels in such a way that different ones still look different.

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Extended_Pictographic}]/u;
const widthOf = (text) => sum([...text].map((letter) => (WIDE.test(letter) ? 2 : 1)));

/** `text`, no wider than `width` Latin letters. */
function cut(text, width) {
  const letters = [...text.slice(0, 2 * width + 2)];
  if (widthOf(letters.join("")) <= width) return text;
  let used = 1;
  return `${letters.filter((letter) => (used += widthOf(letter)) <= width).join("")}…`;
}

const namesOfWidth = cached((width) => distinctNames(kind().labels(), width));

/** A label in about `width` letters, unlike the name of any other. */
function labelName(label, width) {
  if (!label) return "no label";
  return namesOfWidth(width).get(label) ?? cut(label, width);
}

function distinctNames(labels, width) {
  const names = new Map();
  // Labels that would look alike lose the middle of what they share, until they differ.
  const name = (group, head, rest) => {
    const short = (label) => head + cut(rest(label), width - widthOf(head));
    for (const [text, alike] of Map.groupBy(group, short)) {
      const skip = alike.length > 1 && sharedStart(alike.map(rest), width / 3);
      if (skip) name(alike, head || cut(alike[0], width / 3), (label) => rest(label).slice(skip));
      else for (const label of alike) names.set(label, text);
    }
  };
  name(labels, "", (label) => label);
  for (const [text, alike] of Map.groupBy(labels, (label) => names.get(label))) {
    if (alike.length > 1) alike.forEach((label, i) => names.set(label, `${text} (${i + 1})`));
  }
  return names;
}

/** The length of the start that all texts share, less up to `slack` letters of an unfinished word. */
function sharedStart(texts, slack) {
  let shared = "";
  for (const letter of texts[0]) {
    if (!texts.every((text) => text.startsWith(letter, shared.length))) break;
    shared += letter;
  }
  const word = shared.match(/[\p{L}\p{N}]*$/u)[0];
  return shared.length - (widthOf(word) <= slack && word !== shared ? word.length : 0);
}
