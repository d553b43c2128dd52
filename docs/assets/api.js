// Gives the API reference the theme that the reader has in the book.

const key = `${new URL("..", location).pathname}.__palette`;
const chosen = JSON.parse(localStorage.getItem(key))?.color?.scheme;
const isDark = chosen ? chosen === "slate" : matchMedia("(prefers-color-scheme: dark)").matches;
document.documentElement.classList.toggle("dark", isDark);
