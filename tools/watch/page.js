// Places the marks that page.py wrote, and lets the reader move among them. Times are microseconds.
// Text from a recording is only ever set with textContent.

const root = document.querySelector(".watch");
const all = (selector, within = root) => [...within.querySelectorAll(selector)];
const one = (selector) => root.querySelector(selector);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const milliseconds = (time) => `${Number((time / 1000).toFixed(3))} ms`;

const SPAN = Number(root.dataset.span);
const LENGTH = Math.max(SPAN, Number(root.dataset.length));
const LEAST_SPAN = 200;
const PLAY_SECONDS = 12; // To cross the view.
const TAP_PIXELS = 16;
const HEADER_PIXELS = 60; // The book's header covers the top of the window.
const HINT = "Tap a mark or a number, or step with the arrows.";

const serverChoice = one("[name=server]");
const followChoice = one("[name=follow]");
const playButton = one("[data-do=play]");
const panel = one(".panel");

const servers = all(".server").map(readServer);
const view = { from: 0, span: SPAN };
let now = null; // Where the upright line stands.
let chosen = null; // A stop.
let frame = null; // The next one, while playing.

// The stops are what the arrows step through, in the order that moments.py gave them.
function readServer(element) {
  const marks = all(".mark", element).map(readMark);
  const byId = new Map(marks.map((mark) => [Number(mark.id), mark]));
  const stops = JSON.parse(element.dataset.stops).map(([id, time, text]) => ({
    mark: byId.get(id),
    time,
    heading: `${milliseconds(time)}: ${text}`,
  }));
  const findings = all(".findings button", element).map((button) => ({
    button,
    mark: byId.get(Number(button.dataset.event)),
    text: button.lastChild.textContent,
  }));
  return { element, marks, stops, findings };
}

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

const currentServer = () => servers[serverChoice.selectedIndex];
const currentAxis = () => currentServer().element.querySelector(".axis");
const isPresenting = () => root.classList.contains("is-presenting");
const share = (time) => (time - view.from) / view.span;

function isFollowed(mark) {
  const names = [followChoice.value, ...followChoice.dataset.helpers.split("|")];
  return !followChoice.value || names.some((name) => name && mark.clients.includes(name));
}

// Drawing

// Every position is a percentage, so it stays right at a width that we never see, such as paper's.
function draw() {
  const width = currentAxis().clientWidth;
  if (!width) return;
  const x = (time) => clamp(share(time), -0.01, 1.01) * width;
  for (const { element, marks, findings } of servers) {
    marks.forEach((mark, index) => {
      const next = marks[index + 1];
      const isNeighbour = !mark.is("wait") && next?.track === mark.track;
      placeMark(mark, x(mark.start), x(mark.end), isNeighbour ? x(next.start) : width, width);
    });
    for (const badge of all(".track .badge", element)) {
      const { mark } = findings[badge.dataset.finding];
      const [left, right] = [x(mark.start), x(mark.end)];
      badge.hidden = right < 0 || left > width;
      const size = badge.offsetWidth;
      // A client's lane is empty before its first step.
      const isBefore = mark.is("step") && mark.track.querySelector(".step") === mark.element;
      badge.classList.toggle("inside", isBefore || right - left > mark.labelWidths[0] + 2.4 * size);
      const middle = isBefore ? left - 0.7 * size : Math.max(right - size, (left + right) / 2);
      badge.style.left = `${(100 * clamp(middle, size / 2, width - size / 2)) / width}%`;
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
  element.style.left = `${(100 * left) / width}%`;
  element.style.width = `${(100 * (right - left)) / width}%`;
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
  const em = Number.parseFloat(getComputedStyle(root).fontSize);
  const least = (view.span * 6.4 * em) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
  const spans = [];
  for (
    let count = Math.ceil(view.from / gap);
    share(count * gap) < 1 - (3.6 * em) / width;
    count++
  ) {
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

function say(heading, meaning = "", detail = "") {
  one("[data-show=server]").textContent = serverChoice.value;
  one("[data-show=head]").textContent = heading;
  one("[data-show=meaning]").textContent = meaning;
  one("[data-show=detail]").textContent = detail;
  one(".event").scrollTop = 0;
}

function outline(mark) {
  for (const element of all(".chosen, .linked")) element.classList.remove("chosen", "linked");
  if (!mark) return;
  mark.element.classList.add("chosen");
  for (const other of currentServer().marks) {
    const isLinked = mark.carriers.includes(other.id) || other.carriers.includes(mark.id);
    if (isLinked) other.element.classList.add("linked");
  }
}

function choose(stop) {
  chosen = stop;
  outline(stop.mark);
  say(stop.heading, stop.mark.meaning, stop.mark.detail);
}

function selectServer(server) {
  serverChoice.selectedIndex = servers.indexOf(server);
  for (const other of servers) other.element.classList.toggle("current", other === server);
}

// A mark that is no event, such as a client's wait, has no stop among those that the arrows visit.
function chooseMark(server, mark) {
  pause();
  selectServer(server);
  const ownStop = { mark, time: Math.max(mark.start, 0), heading: mark.heading };
  choose(server.stops.findLast((stop) => stop.mark === mark) ?? ownStop);
  now = chosen.time;
  drawNow();
}

function goToStart() {
  pause();
  now = null;
  chosen = null;
  outline(null);
  if (isPresenting()) say("", one(".story").textContent);
  else say(HINT);
  show(0, SPAN);
}

function changeServer(index) {
  selectServer(servers[clamp(index, 0, servers.length - 1)]);
  measure(); // In a presentation it was hidden until now.
  goToStart();
  reveal(currentServer().element);
}

function nextStop(direction) {
  const stops = currentServer().stops.filter((stop) => stop === chosen || isFollowed(stop.mark));
  if (stops.includes(chosen)) return stops[stops.indexOf(chosen) + direction];
  return direction > 0
    ? stops.find(({ time }) => time >= (now ?? 0))
    : stops.findLast(({ time }) => time <= (now ?? LENGTH));
}

function step(direction, event) {
  pause();
  const next = nextStop(direction);
  if (!next) {
    if (direction < 0) goToStart();
    else say("The recording ends here.", "Go back to the start, or choose another server.");
    return;
  }
  choose(next);
  moveTo(next.time);
  // Once the panel has left the window's edge, to scroll would move the button from the pointer.
  const isLoose = panel.getBoundingClientRect().bottom < window.innerHeight - 1;
  const isInSight = currentServer().element.getBoundingClientRect().bottom > 3 * HEADER_PIXELS;
  if (isPresenting() || !(event.type === "click" && isLoose && isInSight))
    reveal(next.mark.element);
}

// Scrolls as little as it can. The panel covers the bottom of the window, so scrollIntoView would
// not do on the page.
function reveal(element) {
  if (isPresenting()) return element.scrollIntoView({ block: "nearest" });
  const { top, bottom } = element.getBoundingClientRect();
  const below = bottom - (window.innerHeight - panel.offsetHeight);
  window.scrollBy(0, Math.min(Math.max(below, 0), top - HEADER_PIXELS));
}

function showFinding(server, index) {
  const { mark, text } = server.findings[index] ?? {};
  if (!mark) return;
  chooseMark(server, mark);
  if (isPresenting()) say(chosen.heading, text);
  const isBrief = mark.end - mark.start < SPAN / 10 && !mark.is("step");
  const span = isBrief ? Math.min(Math.max((mark.end - mark.start) * 8, 400), SPAN) : SPAN;
  show(isBrief || mark.start > SPAN ? mark.start - span / 3 : 0, span);
  reveal(mark.element);
}

function follow(name) {
  followChoice.value = name;
  for (const mark of servers.flatMap(({ marks }) => marks)) {
    mark.element.classList.toggle("other", !mark.is("running") && !isFollowed(mark));
  }
}

// Presenting

// Where the browser refuses the whole screen, the styles still fill its window.
function present(isOn) {
  if (isOn === isPresenting()) return;
  root.classList.toggle("is-presenting", isOn);
  one("[data-do=present]").textContent = isOn ? "Leave" : "Present";
  if (isOn) root.requestFullscreen?.().catch(() => {});
  else if (document.fullscreenElement) document.exitFullscreen();
  root.focus({ preventScroll: true });
  changeServer(serverChoice.selectedIndex);
}

// Playing

function play() {
  if (now === null || now >= SPAN || !nextStop(1)) moveTo(0);
  reveal(currentServer().element);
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
  start: goToStart,
  back: (event) => step(-1, event),
  next: (event) => step(1, event),
  play: () => (frame ? pause() : play()),
  in: () => zoom(2),
  out: () => zoom(0.5),
  fit: () => show(0, SPAN),
  earlier: () => show(view.from - view.span / 4, view.span),
  later: () => show(view.from + view.span / 4, view.span),
  present: () => present(!isPresenting()),
  above: () => changeServer(serverChoice.selectedIndex - 1),
  below: () => changeServer(serverChoice.selectedIndex + 1),
  finding: (event) => showFinding(currentServer(), event.key - 1),
};
const KEYS = {
  Home: "start",
  ArrowLeft: "back",
  ArrowRight: "next",
  " ": "play",
  0: "fit",
  "-": "out",
  "+": "in",
  "=": "in",
  p: "present",
  P: "present",
};
const SHIFT_KEYS = { ArrowLeft: "earlier", ArrowRight: "later" };
// A presenter's remote control sends PageUp and PageDown.
const PRESENTING_KEYS = {
  PageUp: "back",
  PageDown: "next",
  ArrowUp: "above",
  ArrowDown: "below",
  Escape: "present",
};

function actionOf({ key, shiftKey, target }) {
  if (key === " " && target.matches("select, button, summary")) return null;
  if (["ArrowUp", "ArrowDown"].includes(key) && target.matches("select")) return null;
  if (/^[1-9]$/.test(key)) return "finding";
  return (shiftKey && SHIFT_KEYS[key]) || (isPresenting() && PRESENTING_KEYS[key]) || KEYS[key];
}

function onKey(event) {
  const action = actionOf(event);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation(); // In the book, P would also turn the page.
  actions[action](event);
}

// Most marks are thinner than a finger, so a tap takes the nearest in its lane. The line that lies
// under them all comes last.
function onTap(server, event) {
  const { follow: name, finding } = event.target.dataset;
  if (name) return follow(followChoice.value === name ? "" : name);
  if (finding) return showFinding(server, finding);
  const track = event.target.closest(".track");
  const distance = ({ element, is }) => {
    const { left, right, width } = element.getBoundingClientRect();
    const away = Math.max(left - event.clientX, event.clientX - right, 0);
    if (is("open") || is("running")) return away + TAP_PIXELS;
    return away + (width > TAP_PIXELS ? 4 : 0);
  };
  const [nearest] = server.marks
    .filter((mark) => mark.track === track)
    .sort((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) <= TAP_PIXELS) chooseMark(server, nearest);
}

function listenToPointers(server) {
  const lanes = server.element.querySelector(".lanes");
  const pointers = new Map(); // Where each is, across.
  let dragged = 0;
  const shareAt = (x) =>
    (x - currentAxis().getBoundingClientRect().left) / currentAxis().clientWidth;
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
  server.findings.forEach(({ button }, index) => {
    button.addEventListener("click", () => showFinding(server, index));
  });
}
for (const button of all("[data-do]")) button.addEventListener("click", actions[button.dataset.do]);
// A button that the mouse has pressed would keep the focus, and take Space for itself.
root.addEventListener("click", ({ target, detail: mouseClicks }) => {
  if (mouseClicks && target.closest("button")) root.focus({ preventScroll: true });
});
serverChoice.addEventListener("change", () => changeServer(serverChoice.selectedIndex));
followChoice.addEventListener("change", () => follow(followChoice.value));
// In the book, keys belong to the timeline only while it has the focus.
(document.querySelector(".watch-alone") ?? root).addEventListener("keydown", onKey);
root.addEventListener("fullscreenchange", () => {
  if (document.fullscreenElement) return;
  present(false);
  reveal(currentServer().element); // The window has its own size again.
});
// No script runs while the paper is laid out, so we choose the labels for its width beforehand.
for (const type of ["beforeprint", "afterprint"]) {
  window.addEventListener(type, () => {
    root.classList.toggle("is-printing", type === "beforeprint");
    measure();
  });
}
selectServer(currentServer());
measure();
goToStart();
new ResizeObserver(measure).observe(root);
