// Places the marks that page.py wrote, and lets the reader move among them. Times are microseconds.
// Text from a recording is only ever set with textContent.

const root = document.querySelector(".watch");
const all = (selector, within = root) => [...within.querySelectorAll(selector)];
const one = (selector) => root.querySelector(selector);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const SPAN = Number(root.dataset.span);
const LENGTH = Math.max(SPAN, Number(root.dataset.length));
const LEAST_SPAN = 200;
const PLAY_SECONDS = 12; // To cross the view.
const TAP_PIXELS = 16;

const serverChoice = one("[name=server]");
const followChoice = one("[name=follow]");
const playButton = one("[data-do=play]");

const servers = all(".server").map((element) => {
  const marks = all(".mark", element).map(readMark);
  const stops = marks.flatMap(stopsOf).sort((a, b) => a.time - b.time || a.order - b.order);
  return { element, marks, stops };
});
const view = { from: 0, span: SPAN };
let now = null; // Where the upright line stands.
let chosen = null; // A stop.
let frame = null; // The next one, while playing.

function readMark(element) {
  const { start, end, clients, carriers = "" } = element.dataset;
  return {
    ...element.dataset,
    element,
    track: element.parentElement,
    labels: [...element.children],
    is: (style) => element.classList.contains(style),
    start: Number(start),
    end: Number(end),
    clients: clients.split("|"),
    carriers: carriers.split("|"),
  };
}

// What lasts has two stops. At one instant, a call comes before the operations that it carries.
function stopsOf(mark) {
  if (mark.id === undefined) return [];
  const stop = (time, verb, isEnd) => ({ mark, time, verb, isEnd, order: +mark.is("operation") });
  if (mark.is("step")) return [stop(mark.start, "", true)];
  if (mark.is("call")) return [stop(Math.max(mark.start, 0), "calls", true)];
  const isOld = mark.start < 0 || mark.resumed;
  const verbs = mark.is("blocked")
    ? [isOld ? "is blocked in" : "blocks in", "wakes from"]
    : [isOld ? "still has in flight" : "submits", "collects"];
  const first = stop(Math.max(mark.start, 0), verbs[0], false);
  return mark.unfinished ? [first] : [first, stop(mark.end, verbs[1], true)];
}

const currentServer = () => servers[serverChoice.selectedIndex];
const share = (time) => (time - view.from) / view.span;
const milliseconds = (time) => `${Number((time / 1000).toFixed(3))} ms`;

function isFollowed(mark) {
  const names = [followChoice.value, ...followChoice.dataset.helpers.split("|")];
  return !followChoice.value || names.some((name) => name && mark.clients.includes(name));
}

// Drawing

function draw() {
  const width = one(".axis").clientWidth;
  const x = (time) => clamp(share(time), -0.01, 1.01) * width;
  for (const { element, marks } of servers) {
    marks.forEach((mark, index) => {
      const next = marks[index + 1];
      const isNeighbour = !mark.is("wait") && next?.track === mark.track;
      placeMark(mark, x(mark.start), x(mark.end), isNeighbour ? x(next.start) : width, width);
    });
    for (const badge of all(".track .badge", element)) {
      const mark = marks.find(({ id }) => id === badge.dataset.finding);
      const [left, right] = [x(mark.start), x(mark.end)];
      badge.hidden = right < 0 || left > width;
      badge.classList.toggle("inside", right - left > mark.labelWidths[0] + 40);
      badge.style.left = `${clamp(Math.max(right - 20, (left + right) / 2), 9, width - 9)}px`;
    }
  }
  for (const band of all(".band")) {
    const [from, to] = [band.dataset.start, band.dataset.end].map((time) => share(Number(time)));
    band.hidden = to < 0 || from > 1;
    band.style.setProperty("--from", clamp(from, 0, 1));
    band.style.setProperty("--to", clamp(to, 0, 1));
  }
  for (const axis of all(".axis")) axis.replaceChildren(...ticks(width));
  drawNow();
}

// Shows the longest label that fits. Some may stand beside their mark, as far as `limit`.
function placeMark(mark, left, right, limit, width) {
  const { element, labels, labelWidths } = mark;
  element.style.visibility = right < 0 || left > width ? "hidden" : "";
  element.style.left = `${left}px`;
  element.style.width = `${right - left}px`;
  const room = Math.min(right, width) - Math.max(left, 0);
  const fitting = labelWidths.findIndex((needed) => needed <= room);
  labels.forEach((label, index) => {
    label.className = index === fitting ? "" : "none";
    label.style.marginLeft = `${index === fitting ? Math.max(-left, 0) : 0}px`;
  });
  if (fitting >= 0 || !labels.length || !["wait", "operation", "step"].some(mark.is)) return;
  if (right + labelWidths[0] <= limit) labels[0].className = "after";
  else if (mark.is("wait")) labels[0].className = "before";
}

function ticks(width) {
  const least = (view.span * 90) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
  const spans = [];
  for (let count = Math.ceil(view.from / gap); share(count * gap) < 1 - 50 / width; count++) {
    const tick = document.createElement("span");
    tick.textContent = milliseconds(count * gap);
    tick.style.left = `${share(count * gap) * 100}%`;
    spans.push(tick);
  }
  return spans;
}

function drawNow() {
  root.classList.toggle("has-time", now !== null && share(now) >= 0 && share(now) <= 1);
  for (const line of all(".future")) line.style.setProperty("--now", share(now));
}

function measure() {
  for (const mark of servers.flatMap(({ marks }) => marks)) {
    mark.labelWidths = mark.labels.map((label) => label.offsetWidth);
  }
  draw();
}

// The view

function show(from, span) {
  view.span = clamp(span, LEAST_SPAN, LENGTH);
  view.from = clamp(from, 0, LENGTH - view.span);
  draw();
}

// `pivot` is the share of the width that stays in place.
function zoom(factor, pivot = root.classList.contains("has-time") ? share(now) : 0.5) {
  const span = clamp(view.span / factor, LEAST_SPAN, LENGTH);
  show(view.from + (view.span - span) * pivot, span);
}

function moveTo(time) {
  now = time;
  if (share(now) < 0 || share(now) > 1) show(now - view.span / 5, view.span);
  drawNow();
}

// Events

function choose(stop) {
  chosen = stop;
  for (const element of all(".chosen, .linked")) element.classList.remove("chosen", "linked");
  const { mark, verb, time, isEnd } = stop;
  mark.element.classList.add("chosen");
  for (const other of currentServer().marks) {
    const isLinked = mark.carriers.includes(other.id) || other.carriers.includes(mark.id);
    if (isLinked) other.element.classList.add("linked");
  }
  const result = isEnd && mark.result ? ` = ${mark.result}` : "";
  one("[data-show=head]").textContent =
    `${milliseconds(time)}: ${mark.who} ${verb} ${mark.text}${result}`;
  one("[data-show=meaning]").textContent = mark.meaning;
  one("[data-show=detail]").textContent = mark.detail;
}

function chooseMark(server, mark) {
  pause();
  serverChoice.selectedIndex = servers.indexOf(server);
  choose(server.stops.findLast((stop) => stop.mark === mark));
  now = chosen.time;
  drawNow();
}

function step(direction) {
  pause();
  const stops = currentServer().stops.filter((stop) => stop === chosen || isFollowed(stop.mark));
  let next = stops[stops.indexOf(chosen) + direction];
  if (!stops.includes(chosen)) {
    next =
      direction > 0
        ? stops.find(({ time }) => time >= (now ?? 0))
        : stops.findLast(({ time }) => time <= (now ?? LENGTH));
  }
  if (!next) return;
  choose(next);
  moveTo(next.time);
  revealChosen();
}

// The panel covers the bottom of the window, so scrollIntoView's "nearest" would not do.
function revealChosen() {
  const { top, bottom } = chosen.mark.element.getBoundingClientRect();
  if (top < 60 || bottom > one(".panel").getBoundingClientRect().top) {
    window.scrollBy(0, top - window.innerHeight / 3);
  }
}

function showFinding(server, id) {
  const mark = server.marks.find((candidate) => candidate.id === id);
  chooseMark(server, mark);
  const isBrief = mark.end - mark.start < SPAN / 10;
  const span = isBrief ? Math.min(Math.max((mark.end - mark.start) * 8, 400), SPAN) : SPAN;
  show(isBrief ? mark.start - span / 3 : 0, span);
  revealChosen();
}

function follow(name) {
  followChoice.value = name;
  for (const mark of servers.flatMap(({ marks }) => marks)) {
    mark.element.classList.toggle("other", !mark.is("running") && !isFollowed(mark));
  }
}

// Playing

function play() {
  if (now === null || now >= SPAN) moveTo(0);
  let before = performance.now();
  const advance = () => {
    const elapsed = performance.now() - before;
    before += elapsed;
    moveTo(Math.min(now + (view.span * elapsed) / 1000 / PLAY_SECONDS, SPAN));
    const stop = currentServer().stops.findLast(
      ({ time, mark }) => time <= now && isFollowed(mark),
    );
    if (stop && stop !== chosen) choose(stop);
    if (now < SPAN) frame = requestAnimationFrame(advance);
    else pause();
  };
  frame = requestAnimationFrame(advance);
  drawPlaying();
}

function pause() {
  cancelAnimationFrame(frame);
  frame = null;
  drawPlaying();
}

function drawPlaying() {
  playButton.textContent = frame ? "Pause" : "Play";
  root.classList.toggle("is-playing", frame !== null);
  one(".event").ariaLive = frame ? "off" : "polite";
}

// Input

const actions = {
  back: () => step(-1),
  next: () => step(1),
  play: () => (frame ? pause() : play()),
  in: () => zoom(2),
  out: () => zoom(0.5),
  fit: () => show(0, SPAN),
  earlier: () => show(view.from - view.span / 4, view.span),
  later: () => show(view.from + view.span / 4, view.span),
};
const keys = { ArrowLeft: "back", ArrowRight: "next", " ": "play", 0: "fit", "-": "out" };
Object.assign(keys, { "+": "in", "=": "in" });
const shiftKeys = { ...keys, ArrowLeft: "earlier", ArrowRight: "later" };

function onKey(event) {
  const action = (event.shiftKey ? shiftKeys : keys)[event.key];
  const isTaken = event.key === " " && event.target.matches("select, button, summary");
  if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[action]();
}

// Most marks are thinner than a finger, so a tap takes the nearest in its lane.
function onTap(server, event) {
  const { follow: name, finding } = event.target.dataset;
  if (name) return follow(followChoice.value === name ? "" : name);
  if (finding) return showFinding(server, finding);
  const track = event.target.closest(".track");
  const distance = ({ element }) => {
    const { left, right, width } = element.getBoundingClientRect();
    return Math.max(left - event.clientX, event.clientX - right, 0) + (width > TAP_PIXELS ? 4 : 0);
  };
  const [nearest] = server.marks
    .filter((mark) => mark.id !== undefined && mark.track === track)
    .sort((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) <= TAP_PIXELS) chooseMark(server, nearest);
}

function listenToPointers(server) {
  const lanes = server.element.querySelector(".lanes");
  const pointers = new Map(); // Where each is, across.
  let dragged = 0;
  const shareAt = (x) => (x - one(".axis").getBoundingClientRect().left) / one(".axis").clientWidth;
  lanes.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event.clientX);
    dragged = 0;
  });
  lanes.addEventListener("pointermove", ({ pointerId, clientX }) => {
    if (!pointers.has(pointerId)) return;
    const was = pointers.get(pointerId);
    const [other] = [...pointers].filter(([id]) => id !== pointerId).map(([, x]) => x);
    pointers.set(pointerId, clientX);
    dragged += Math.abs(clientX - was);
    const gap = (x) => Math.max(Math.abs(x - other), TAP_PIXELS);
    if (other !== undefined) zoom(gap(clientX) / gap(was), shareAt(other));
    else show(view.from - (shareAt(clientX) - shareAt(was)) * view.span, view.span);
  });
  for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
    lanes.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  lanes.addEventListener("click", (event) => dragged < 6 && onTap(server, event));
  lanes.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(2 ** clamp(-event.deltaY / 100, -1, 1), shareAt(event.clientX));
  });
}

for (const server of servers) {
  listenToPointers(server);
  for (const button of all(".findings button", server.element)) {
    button.addEventListener("click", () => showFinding(server, button.dataset.finding));
  }
}
for (const button of all("[data-do]")) button.addEventListener("click", actions[button.dataset.do]);
followChoice.addEventListener("change", () => follow(followChoice.value));
// In the book, keys belong to the timeline only while it has the focus.
(document.querySelector(".watch-alone") ?? root).addEventListener("keydown", onKey);
new ResizeObserver(measure).observe(one(".axis"));
