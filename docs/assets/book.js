// What the theme lacks: a menu for the keyboard, and marked lines in a whole file.

/** In a narrow window the menu is a drawer, which labels work. Tab passes over a label. */
function giveTheMenuToTheKeyboard() {
  const narrow = matchMedia("(max-width: 76.234375em)");
  const drawer = document.getElementById("__drawer");
  const button = document.querySelector('.md-header [for="__drawer"]');
  const menu = document.querySelector(".md-nav--primary");
  const labels = [button, ...menu.querySelectorAll('label:not([for="__drawer"])')];

  function followWidth() {
    for (const label of labels) {
      label.tabIndex = narrow.matches ? 0 : -1;
      label.role = narrow.matches ? "button" : null;
    }
  }

  function moveFocus() {
    const stops = [...menu.querySelectorAll('a:not(.md-logo), [tabindex="0"]')];
    const first = stops.find((stop) => stop.checkVisibility({ visibilityProperty: true }));
    (drawer.checked ? first : button).focus({ preventScroll: true });
    button.ariaExpanded = drawer.checked;
  }

  button.ariaLabel = "Menu";
  button.ariaExpanded = false;
  followWidth();
  narrow.addEventListener("change", followWidth);
  drawer.addEventListener("change", moveFocus);
  menu.addEventListener("change", moveFocus);
  // The theme takes Enter on a label for a click.
  document.addEventListener("keydown", (event) => {
    if (event.key === " " && labels.includes(event.target)) {
      event.preventDefault();
      event.target.click();
    } else if (event.key === "Escape" && drawer.checked) {
      drawer.click();
    }
  });
}

/** The address ends in ranges such as #L12-L30,L41-L50. */
function markLines() {
  const ranges = [...location.hash.matchAll(/L(\d+)(?:-L(\d+))?/g)];
  document.querySelectorAll(".whole-file pre code > span").forEach((line, index) => {
    const isIn = ([, first, last = first]) => index + 1 >= first && index + 1 <= last;
    line.classList.toggle("marked", ranges.some(isIn));
  });
  document.querySelector(".whole-file .marked")?.scrollIntoView();
}

giveTheMenuToTheKeyboard();
markLines();
addEventListener("hashchange", markLines);
