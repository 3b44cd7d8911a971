// One tooltip serves the mouse, a finger and the keyboard.

const tooltip = document.getElementById("tooltip");
let pointed, pointedWhenAt;

function hideTooltip() {
  tooltip.hidden = true;
  pointed?.classList.remove("pointed");
}

function showTooltip(mark, text, pointer) {
  hideTooltip();
  (pointed = mark).classList.add("pointed");
  const box = (pointedWhenAt = mark.getBoundingClientRect());
  const { clientX, clientY } = pointer ?? { clientX: box.x + Math.min(box.width / 2, 60), clientY: box.y + box.height / 2 };
  tooltip.hidden = false;
  tooltip.textContent = text;
  tooltip.style.left = 0;
  const { width, height } = tooltip.getBoundingClientRect();
  const below = clientY + 16;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below + height > innerHeight ? Math.max(0, below - height - 28) : below}px`;
}

// The event of a scroll that brought the mark into view comes after its tooltip, which must stay.
addEventListener("scroll", () => {
  const box = pointed?.getBoundingClientRect();
  if (box && (box.x !== pointedWhenAt.x || box.y !== pointedWhenAt.y)) hideTooltip();
}, { capture: true, passive: true });
addEventListener("pointerdown", hideTooltip, { capture: true });
addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip(), { capture: true });

// `find` gives the mark that an event in the area is meant for, and its text.
function whenPointedAt(area, find) {
  const point = (event) => {
    const [mark, text] = find(event) ?? [];
    if (mark) showTooltip(mark, text, event.pointerType === "mouse" ? event : null);
    else hideTooltip();
  };
  area.addEventListener("click", point, { capture: true });
  area.onpointermove = (event) => event.pointerType === "mouse" && point(event);
  area.onpointerleave = (event) => event.pointerType === "mouse" && hideTooltip();
}

// The nearest column counts first, so that no point needs to be hit.
function nearest(marks, { clientX, clientY }) {
  const distances = marks.map((mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return Math.hypot(10 * ((left + right) / 2 - clientX), (top + bottom) / 2 - clientY);
  });
  return marks[distances.indexOf(Math.min(...distances))];
}

function showForKeys(mark, text) {
  mark.scrollIntoView({ block: "nearest" });
  showTooltip(mark, text);
}

// `stops` gives pairs of a text and its mark.
function readWithKeys(holder, stops) {
  let at = 0;
  function move(by) {
    const all = stops();
    at = Math.max(0, Math.min(all.length - 1, at + by));
    if (all.length) showForKeys(all[at][1], all[at][0]);
  }
  holder.tabIndex = 0;
  holder.ariaLabel = "Chart; the arrow keys read its values";
  holder.onblur = hideTooltip;
  // A chart that a click has focused already shows what was clicked.
  holder.onfocus = () => holder.matches(":focus-visible") && move(0);
  holder.onkeydown = (event) => {
    const by = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Enter: 0 }[event.key];
    if (by === undefined || event.altKey) return;
    event.preventDefault();
    move(by);
  };
}
