// Makes, encodes, counts and sorts words for the given number of seconds.
"use strict";

function makeWords() {
  return Array.from({ length: 2000 }, (_, i) => `w${(i * 7919) % 1009}`);
}

function countWords(words) {
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort((a, b) => a[0].localeCompare(b[0]));
}

const end = Date.now() + 1000 * Number(process.argv[2]);
while (Date.now() < end) countWords(JSON.parse(JSON.stringify(makeWords())));
