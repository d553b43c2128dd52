// The site's search: a worker that takes the place of the theme's, and speaks its messages.
//
// The theme's own cannot find what this book prints. It either splits TIME_WAIT into two common
// words or misses a part of a longer name, and it takes --accept to mean "without accept".

const [SETUP, READY, QUERY, RESULT] = [0, 1, 2, 3];
const MOST_WORDS = 10;
const MOST_SECTIONS = 60;
const MOST_MENTIONS = 2; // More are often a table or a listing, and no better explanation.
const LOSS_AT_THE_END = 0.3; // The book explains a thing before it uses it, so earlier is better.
const CHARACTERS_BEFORE = 80;
const CHARACTERS_AFTER = 220;
// What a match is worth. The glossary knows where a term is explained; next best is a heading.
const WORTH = { term: 100, page: 40, title: 30, partOfTitle: 8, text: 2, partOfText: 0.5 };
const FLAGS_PAGE = "reference/flags.html"; // It says what a flag does. Other pages mostly use it.
const GAIN_ON_FLAGS_PAGE = 2;

let sections = [];

self.onmessage = ({ data: message }) => {
  if (message.type === SETUP) {
    sections = message.data.docs;
    postMessage({ type: READY });
  } else if (message.type === QUERY) {
    postMessage({ type: RESULT, data: { items: search(message.data) } });
  }
};

/** A list for each page that matches: its sections, the best first, and the page itself. */
function search(query) {
  const typed = wordsOf(query);
  const words = typed.map(pattern);
  const phrase = typed.length > 1 ? [pattern(typed.join(" "))] : [];
  const pages = new Map();
  for (const [place, section] of ranked([...phrase, ...words])
    .slice(0, MOST_SECTIONS)
    .entries()) {
    const score = MOST_SECTIONS - place; // The theme folds away all but a page's highest score.
    const page = section.location.split("#")[0];
    pages.set(page, [...(pages.get(page) ?? []), shown(section, score, words)]);
  }
  for (const [page, found] of pages) {
    if (!found.some((each) => each.location === page)) {
      const { title } = sections.find((each) => each.location === page);
      found.push({ location: page, title: escaped(title), text: "", score: 0, terms: {} });
    }
  }
  return [...pages.values()];
}

/** Without the punctuation around `accept()` or "--file=read". An editor makes one dash of two. */
function wordsOf(query) {
  const words = query.replace(/[–—]/g, "--").match(/-{0,2}[\p{L}\p{N}_][\p{L}\p{N}_'+./:-]*/gu);
  const trimmed = (words ?? []).map((word) => word.replace(/['./:-]+$/, ""));
  return [...new Set(trimmed)].slice(0, MOST_WORDS);
}

/** `whole` matches the word alone. `part` also matches a longer name with a part that starts so. */
function pattern(word) {
  const literal = word.replace(/[+.]/g, "\\$&");
  // People type zero-copy or zero copy, and io_uring or io-uring.
  const loose = literal.replace(/(?<=\w)[-_ ](?=\w)/g, "[-_ ]?");
  const start = word.startsWith("-") ? "(?<![\\w-])" : "(?<![a-z\\d])";
  return {
    word,
    whole: new RegExp(`(?<![\\w-])${literal}(?!\\w|-\\w)`, "gi"),
    part: new RegExp(start + loose, "gi"),
  };
}

/** A word counts for more, the fewer sections have it. */
function ranked(patterns) {
  const results = sections.map((section) => ({ section, score: 0, matches: 0 }));
  for (const each of patterns) {
    const worths = sections.map((section) => worth(section, each));
    const rarity = Math.log(1 + sections.length / worths.filter(Boolean).length);
    worths.forEach((value, index) => {
      if (value) {
        results[index].score += value * rarity;
        results[index].matches += 1;
      }
    });
  }
  results.forEach((result, index) => {
    result.score *= result.matches ** 2 * (1 - (LOSS_AT_THE_END * index) / results.length);
  });
  results.sort((a, b) => b.score - a.score);
  return results.filter((result) => result.matches).map((result) => result.section);
}

function worth({ location, title, text, terms }, { word, whole, part }) {
  const count = (inside, expression) =>
    Math.min(inside.match(expression)?.length ?? 0, MOST_MENTIONS);
  const isTerm = terms.some((term) => term.match(part)?.[0] === term);
  const gain = word.startsWith("--") && location.startsWith(FLAGS_PAGE) ? GAIN_ON_FLAGS_PAGE : 1;
  return (
    WORTH.term * isTerm +
    (location.includes("#") ? WORTH.title : WORTH.page) * Math.sign(count(title, whole)) +
    WORTH.partOfTitle * Math.sign(count(title, part)) +
    gain * WORTH.text * Math.log2(1 + count(text, whole)) +
    WORTH.partOfText * Math.log2(1 + count(text, part))
  );
}

/** The title and a piece of the text as HTML, and which of the words the section has. */
function shown({ location, title, text }, score, words) {
  const any = new RegExp(`(${words.map((each) => each.part.source).join("|")})`, "i");
  const marked = (plain) =>
    plain
      .split(any)
      .map((piece, index) => (index % 2 ? `<mark>${escaped(piece)}</mark>` : escaped(piece)))
      .join("");
  const places = [...words.map((each) => each.whole), any].map((each) => text.search(each));
  const at = places.find((place) => place >= 0) ?? 0;
  const start = text.lastIndexOf(" ", at - CHARACTERS_BEFORE) + 1;
  const end = text.indexOf(" ", at + CHARACTERS_AFTER);
  const piece = (start ? "… " : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)} …`);
  const terms = words.map(({ word, part }) => [word, `${title} ${text}`.search(part) >= 0]);
  return {
    location,
    title: marked(title),
    text: `<p>${marked(piece)}</p>`,
    score,
    terms: Object.fromEntries(terms),
  };
}

function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}
